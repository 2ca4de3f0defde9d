-- The scheduler's move: takes what is due from waiting back to outbox.event, and returns the ids for the
-- relay to read. ready_keys are keys whose earlier events the relay has finished with.
--
-- A retry keeps its id, and so its place in its key's line. A scheduled event draws a new one and joins
-- the end.
CREATE OR REPLACE FUNCTION outbox.release(
    epoch bigint, ready_keys text[], max_events integer, max_bytes bigint, relay_name text)
RETURNS SETOF bigint
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET lock_timeout = '100ms' AS $$
DECLARE
    due      bigint[];
    chosen   bigint[];
    released bigint[];
    keys     text[];
BEGIN
    PERFORM outbox.assert_leader(epoch);
    PERFORM outbox.lock_lines();
    PERFORM outbox.expire_waiting(relay_name, max_events, max_bytes);
    PERFORM outbox.advance_lines(ready_keys, at_once => true);

    due := ARRAY(SELECT w.id FROM outbox.waiting w WHERE w.due_at <= now()
                 ORDER BY w.due_at, w.id LIMIT max_events FOR UPDATE SKIP LOCKED);

    -- What is due but not first in its line goes on waiting as a follower.
    WITH overtaken AS (
        UPDATE outbox.waiting w SET kind = 'follower', due_at = NULL
        WHERE w.id = ANY (due) AND w.kind <> 'scheduled'
          AND w.id > (SELECT first.id FROM outbox.first_in_line(w.ordering_key) first)
        RETURNING w.id
    )
    SELECT ARRAY(SELECT unnest(due) EXCEPT SELECT id FROM overtaken) INTO due;

    -- A retry goes alone, since it may fail again. A follower's key is moving, so it brings those behind it.
    chosen := ARRAY(
        SELECT candidate.id
        FROM (SELECT run.id, sum(run.size) OVER (ORDER BY head.due_at, head.id, run.id) - run.size AS bytes_before
              FROM outbox.waiting head,
                   LATERAL (SELECT head.id, head.size
                            UNION ALL
                            (SELECT w.id, w.size FROM outbox.waiting w
                             WHERE head.kind = 'follower' AND w.kind = 'follower' AND w.id + 0 > head.id
                               AND w.ordering_key BETWEEN head.ordering_key AND head.ordering_key
                             ORDER BY w.ordering_key, w.id LIMIT max_events / greatest(cardinality(due), 1) - 1)) run
              WHERE head.id = ANY (due)) candidate
        WHERE candidate.bytes_before < max_bytes);
    chosen := chosen || outbox.lift_holds(greatest(max_events - cardinality(chosen), 1), max_bytes);

    WITH moved AS (
        DELETE FROM outbox.waiting w WHERE w.id = ANY (chosen) RETURNING w.*
    ), inserted AS (
        INSERT INTO outbox.event OVERRIDING SYSTEM VALUE
        SELECT CASE kind WHEN 'scheduled' THEN nextval('outbox.event_id_seq') ELSE id END, enqueued_at, deliver_at,
               expires_at, size, attempts, excused_attempts, priority, message_id, exchange, routing_key,
               ordering_key, type, content_type, content_encoding, correlation_id, reply_to, headers, failures,
               payload, payload_bytes, properties
        FROM (SELECT * FROM moved ORDER BY due_at, id) in_order
        RETURNING id
    )
    SELECT ARRAY(SELECT id FROM inserted ORDER BY id), ARRAY(SELECT ordering_key FROM moved WHERE kind <> 'scheduled')
    INTO released, keys;

    PERFORM outbox.advance_lines(keys, at_once => false);
    RETURN QUERY SELECT unnest(released);
END
$$;
