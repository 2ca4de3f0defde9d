CREATE OR REPLACE FUNCTION outbox.review_restore(ids bigint[], reason text DEFAULT NULL, actor text DEFAULT NULL)
RETURNS TABLE (id bigint, done boolean, note text)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
#variable_conflict use_column
DECLARE
    acted bigint[];
BEGIN
    PERFORM outbox.lock_lines();

    WITH moved AS (
        DELETE FROM outbox.history h
        WHERE h.outcome = 'discarded' AND h.id = ANY (ids) AND num_nonnulls(h.payload, h.payload_bytes) = 1
        RETURNING h.*
    ), restored AS (
        INSERT INTO outbox.review
        SELECT now(), outbox.source_of(failures), coalesce(failures -> -1 ->> 'cause', 'cancelled'),
               coalesce(failures -> -1 ->> 'reason', 'cancelled before it was due'), id, enqueued_at, deliver_at,
               expires_at, size, attempts, excused_attempts, priority, message_id, exchange, routing_key, ordering_key,
               type, content_type, content_encoding, correlation_id, reply_to, headers, failures, payload,
               payload_bytes, properties
        FROM moved
    ), logged AS (
        INSERT INTO outbox.audit (action, actor, reason, event_id, message_id)
        SELECT 'restore', actor, reason, id, message_id FROM moved
    )
    SELECT ARRAY(SELECT id FROM moved) INTO acted;

    PERFORM outbox.ring();
    RETURN QUERY SELECT * FROM outbox.report(ids, acted, 'not among the discarded events that have a payload');
END
$$;

COMMENT ON FUNCTION outbox.review_restore IS 'Brings discarded or cancelled events back from history into review.';
