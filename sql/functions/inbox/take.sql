-- A lease that runs out means a worker that crashed, over any of the messages that it had. So each of them
-- is next handed out alone, and only a crash then counts.
CREATE OR REPLACE FUNCTION inbox.take(queue text, max_messages integer DEFAULT 1, lease interval DEFAULT '1 minute')
RETURNS SETOF inbox.work
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    ids           bigint[];
    first_crashed integer;
    crashed       inbox.pending;
BEGIN
    IF NOT coalesce(max_messages BETWEEN 1 AND 10000 AND lease > '0', false) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'inbox: max_messages must be from 1 to 10000, and lease above zero';
    END IF;

    PERFORM FROM inbox.reminder r WHERE r.queue = take.queue LIMIT 1;
    IF FOUND THEN
        PERFORM inbox.heed_reminders(queue);
    END IF;

    LOOP
        SELECT array_agg(due.id), array_position(array_agg(due.state), 'taken') INTO ids, first_crashed
        FROM (SELECT p.id, p.state FROM inbox.pending p WHERE p.queue = take.queue AND p.due_at <= statement_timestamp()
              ORDER BY p.due_at, p.id LIMIT max_messages FOR UPDATE SKIP LOCKED) due;
        EXIT WHEN first_crashed IS NULL;

        ids := ids[1 : greatest(first_crashed - 1, 1)];
        EXIT WHEN first_crashed > 1;

        SELECT * INTO crashed FROM inbox.pending p WHERE p.id = ids[1];
        EXIT WHEN inbox.note_failure(crashed, 'crashed', 'its worker did not finish within the lease',
                                     give_up => crashed.alone AND crashed.crashes >= 2);
    END LOOP;
    IF ids IS NULL THEN
        RETURN;
    END IF;

    UPDATE inbox.pending p
    SET state = 'taken', attempts = p.attempts + 1, due_at = clock_timestamp() + lease, alone = cardinality(ids) = 1
    WHERE p.id = ANY (ids);
    RETURN QUERY SELECT w.* FROM unnest(ids) AS t (id), LATERAL (SELECT * FROM inbox.work WHERE id = t.id OFFSET 0) w;
END
$$;

COMMENT ON FUNCTION inbox.take IS
    'Leases messages to a worker, at most one of each ordering key. Commit before working on them, so that a crash '
    'counts.';
