CREATE OR REPLACE FUNCTION outbox.review_retry(ids bigint[], reason text DEFAULT NULL, actor text DEFAULT NULL)
RETURNS TABLE (id bigint, done boolean, note text)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
#variable_conflict use_column
DECLARE
    acted bigint[];
BEGIN
    PERFORM outbox.lock_lines();

    WITH moved AS (
        DELETE FROM outbox.review r WHERE r.id = ANY (ids) AND r.source <> 'inbox' RETURNING r.*
    ), queued AS (
        INSERT INTO outbox.waiting
        SELECT 'retry', now(), NULL, id, enqueued_at, deliver_at, expires_at, size, attempts, attempts, priority,
               message_id, exchange, routing_key, ordering_key, type, content_type, content_encoding, correlation_id,
               reply_to, headers, failures, payload, payload_bytes, properties
        FROM moved
    ), logged AS (
        INSERT INTO outbox.audit (action, actor, reason, event_id, message_id)
        SELECT 'retry', actor, reason, id, message_id
        FROM (SELECT id, message_id FROM moved UNION ALL SELECT id, message_id FROM inbox.reopen(ids)) retried
        RETURNING event_id
    )
    SELECT ARRAY(SELECT event_id FROM logged) INTO acted;

    PERFORM outbox.ring();
    RETURN QUERY SELECT * FROM outbox.report(ids, acted, 'not in review');
END
$$;

COMMENT ON FUNCTION outbox.review_retry IS
    'Publishes events in review again, with a fresh set of attempts, each in its old place in its key''s line.';
