CREATE OR REPLACE FUNCTION outbox.review_discard(ids bigint[], reason text DEFAULT NULL, actor text DEFAULT NULL)
RETURNS TABLE (id bigint, done boolean, note text)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
#variable_conflict use_column
DECLARE
    acted bigint[];
    keys  text[];
BEGIN
    PERFORM outbox.lock_lines();

    PERFORM inbox.finish((failures -> 0 ->> 'inbox_id')::bigint, NULL) FROM outbox.review
    WHERE id = ANY (ids) AND source = 'inbox';

    WITH moved AS (
        DELETE FROM outbox.review r WHERE r.id = ANY (ids) RETURNING r.*
    ), settled AS (
        INSERT INTO outbox.history
        SELECT now(), 'discarded', coalesce(actor, session_user), id, enqueued_at, deliver_at, expires_at, size,
               attempts, excused_attempts, priority, message_id, exchange, routing_key, ordering_key, type,
               content_type, content_encoding, correlation_id, reply_to, headers, failures, payload, payload_bytes,
               properties
        FROM moved
    ), logged AS (
        INSERT INTO outbox.audit (action, actor, reason, event_id, message_id)
        SELECT 'discard', actor, reason, id, message_id FROM moved
    )
    SELECT ARRAY(SELECT id FROM moved), ARRAY(SELECT ordering_key FROM moved) INTO acted, keys;

    PERFORM outbox.advance_lines(keys, at_once => true), outbox.ring();
    RETURN QUERY SELECT * FROM outbox.report(ids, acted, 'not in review');
END
$$;

COMMENT ON FUNCTION outbox.review_discard IS 'Moves events from review to history unpublished, and frees their keys.';
