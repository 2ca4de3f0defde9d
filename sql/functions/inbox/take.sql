-- A lease that runs out means a worker that crashed, over any of the messages that it had. So each of them
-- is next handed out alone, and only a crash then counts.
CREATE OR REPLACE FUNCTION inbox.take(queue text, max_messages integer DEFAULT 1, lease interval DEFAULT '1 minute')
RETURNS SETOF inbox.work
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    locked        tid[];
    ids           bigint[];
    handed_out    integer;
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
        SELECT array_agg(due.ctid), array_agg(due.id), array_position(array_agg(due.state), 'taken')
        INTO locked, ids, first_crashed
        FROM (SELECT p.ctid, p.id, p.state FROM inbox.pending p
              WHERE p.queue = take.queue AND p.due_at <= statement_timestamp()
              ORDER BY p.due_at, p.id LIMIT max_messages FOR UPDATE SKIP LOCKED) due;
        EXIT WHEN first_crashed IS NULL;

        locked := locked[1 : greatest(first_crashed - 1, 1)];
        EXIT WHEN first_crashed > 1;

        SELECT * INTO crashed FROM inbox.pending p WHERE p.ctid = locked[1];
        IF inbox.note_failure(crashed, 'crashed', 'its worker did not finish within the lease',
                              give_up => crashed.alone AND crashed.crashes >= 2) THEN
            locked := ARRAY(SELECT p.ctid FROM inbox.pending p WHERE p.id = crashed.id);
            EXIT;
        END IF;
    END LOOP;
    IF locked IS NULL THEN
        RETURN;
    END IF;

    -- The columns of inbox.work. Reading them from the view would look each message up twice.
    RETURN QUERY
    WITH leased AS (
        UPDATE inbox.pending p
        SET state = 'taken', attempts = p.attempts + 1, due_at = clock_timestamp() + lease,
            alone = cardinality(locked) = 1,
            (next_id, next_row) = (SELECT n.id, n.row_version FROM inbox.next_in_line(p.line, p.id) n)
        WHERE p.ctid = ANY (locked)
        RETURNING p.id, p.attempts, p.state, p.due_at, p.failures
    )
    SELECT m.id, p.attempts, m.queue, m.message_id, m.ordering_key, m.exchange, m.routing_key, m.payload, m.headers,
           m.type, m.content_type, m.content_encoding, m.correlation_id, m.reply_to, m.priority, m.user_id, m.app_id,
           m.sent_at, m.received_at, p.state, p.due_at, p.failures -> -1 ->> 'reason'
    FROM leased p, LATERAL (SELECT * FROM inbox.message WHERE id = p.id OFFSET 0) m;

    -- Emptying the tables one by one can leave a row here without its message, and it would block its key.
    GET DIAGNOSTICS handed_out = ROW_COUNT;
    IF handed_out < cardinality(locked) THEN
        PERFORM inbox.withdraw(ARRAY(SELECT unnest(ids) EXCEPT SELECT id FROM inbox.message WHERE id = ANY (ids)));
    END IF;
END
$$;

COMMENT ON FUNCTION inbox.take IS
    'Leases messages to a worker, at most one of each ordering key. Commit before working on them, so that a crash '
    'counts.';
