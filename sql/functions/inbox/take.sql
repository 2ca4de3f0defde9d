-- Only the first pending message of a key is handed out. One behind it is put off, so that the next call
-- need not look at it again, and inbox.finish brings it forward.
--
-- A lease that runs out means a worker that crashed, over any of the messages that it had. So each of them
-- is next handed out alone, and only a crash then counts.
CREATE OR REPLACE FUNCTION inbox.take(queue text, max_messages integer DEFAULT 1, lease interval DEFAULT '1 minute')
RETURNS SETOF inbox.work
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    p        inbox.pending;
    ahead_id bigint;
    taken    bigint[] := ARRAY[]::bigint[];
BEGIN
    IF NOT coalesce(max_messages BETWEEN 1 AND 10000 AND lease > '0', false) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'inbox: max_messages must be from 1 to 10000, and lease above zero';
    END IF;

    -- Fetched one at a time, so that it locks no more than it looks at.
    DECLARE
        due CURSOR FOR SELECT * FROM inbox.pending d WHERE d.queue = take.queue AND d.due_at <= statement_timestamp()
                       ORDER BY d.due_at, d.id FOR UPDATE SKIP LOCKED;
    BEGIN
        OPEN due;
        WHILE cardinality(taken) < max_messages LOOP
            FETCH due INTO p;
            EXIT WHEN NOT FOUND OR p.state = 'taken' AND cardinality(taken) > 0;

            ahead_id := CASE WHEN p.ordering_key IS NOT NULL THEN inbox.neighbour(p, before => true) END;
            IF ahead_id IS NOT NULL THEN
                -- Without this lock, the one ahead is being completed, and would not see this put off.
                PERFORM FROM inbox.pending WHERE id = ahead_id FOR KEY SHARE SKIP LOCKED;
                IF FOUND THEN
                    UPDATE inbox.pending SET state = 'blocked', due_at = now() + interval '1 minute' WHERE id = p.id;
                END IF;
            ELSIF p.state <> 'taken' THEN
                taken := taken || p.id;
            ELSIF inbox.note_failure(p, 'crashed', 'its worker did not finish within the lease',
                                     give_up => p.alone AND p.crashes >= 2) THEN
                taken := ARRAY[p.id];
                EXIT;
            END IF;
        END LOOP;
        CLOSE due;
    END;

    UPDATE inbox.pending
    SET state = 'taken', attempts = attempts + 1, due_at = clock_timestamp() + lease, alone = cardinality(taken) = 1
    WHERE id = ANY (taken);
    RETURN QUERY SELECT w.* FROM unnest(taken) AS t (id), LATERAL (SELECT * FROM inbox.work WHERE id = t.id OFFSET 0) w;
END
$$;

COMMENT ON FUNCTION inbox.take IS
    'Leases messages to a worker, at most one of each ordering key. Commit before working on them, so that a crash counts.';
