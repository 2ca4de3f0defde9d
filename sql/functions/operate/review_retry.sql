CREATE OR REPLACE FUNCTION outbox.review_retry(ids bigint[], reason text DEFAULT NULL, actor text DEFAULT NULL)
RETURNS TABLE (id bigint, done boolean, note text)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
#variable_conflict use_column
DECLARE
    acted bigint[];
    keys  text[];
BEGIN
    PERFORM outbox.lock_lines();

    WITH moved AS (
        DELETE FROM outbox.aside a WHERE a.id = ANY (ids) AND a.review_since IS NOT NULL
        RETURNING a.message_id, a.id, a.enqueued_at, a.deliver_at, a.expires_at, a.size, a.attempts, a.slot,
                  a.destination, a.exchange, a.routing_key, a.ordering_key, a.failures
    ), fresh AS (
        SELECT id, enqueued_at, deliver_at, expires_at, size, attempts, attempts AS excused_attempts, slot, destination,
               exchange, routing_key, ordering_key, failures
        FROM moved
    ), early AS (
        -- It was cancelled, and has been restored.
        INSERT INTO outbox.scheduled SELECT * FROM fresh WHERE deliver_at > now() RETURNING ordering_key
    ), queued AS (
        INSERT INTO outbox.aside SELECT *, 'retry', now() FROM fresh WHERE (deliver_at > now()) IS NOT TRUE
    ), logged AS (
        INSERT INTO outbox.audit (action, actor, reason, event_id, message_id)
        SELECT 'retry', actor, reason, id, message_id
        FROM (SELECT id, message_id FROM moved UNION ALL SELECT id, message_id FROM inbox.review_retry(ids)) retried
        RETURNING event_id
    )
    SELECT ARRAY(SELECT event_id FROM logged), ARRAY(TABLE early) INTO acted, keys;

    PERFORM outbox.advance_lines(keys, at_once => true), outbox.ring();
    RETURN QUERY SELECT * FROM outbox.report(ids, acted, 'not in review');
END
$$;

COMMENT ON FUNCTION outbox.review_retry IS
    'Publishes events in review again, with a fresh set of attempts, each in its old place in its key''s line.';
