CREATE OR REPLACE FUNCTION outbox.erase(message_ids text[], reason text DEFAULT NULL, actor text DEFAULT NULL)
RETURNS bigint
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_custom_plan SET jit = off AS $$
#variable_conflict use_column
DECLARE
    keys      text[];
    unsent    bigint;
    erased    bigint;
    inbox_ids bigint[];
BEGIN
    PERFORM pg_advisory_xact_lock(outbox.lock_id('erase'));

    -- A replay with new ids made copies under other names.
    message_ids := ARRAY(
        WITH RECURSIVE copy (message_id) AS (
            SELECT unnest(message_ids) COLLATE "C"
            UNION
            SELECT a.detail ->> 'new_message_id' FROM copy JOIN outbox.audit a USING (message_id)
            WHERE a.detail ? 'new_message_id')
        SELECT message_id FROM copy);
    UPDATE outbox.idempotency_key SET fingerprint = '' WHERE message_id = ANY (message_ids);

    -- A message that came without an id is known in review as inbox-N.
    inbox_ids := ARRAY(
        SELECT id FROM inbox.message WHERE message_id = ANY (message_ids)
        UNION
        SELECT id FROM inbox.message
        WHERE message_id IS NULL
          AND id = ANY (ARRAY(SELECT substring(unnest(message_ids) FROM '^inbox-([0-9]{1,18})$')::bigint)));
    PERFORM inbox.finish(unnest(inbox_ids), NULL);

    -- With this lock held, the only move left to the relay is into history, which is scrubbed last.
    PERFORM outbox.lock_lines();
    WITH from_event AS (
        DELETE FROM outbox.event WHERE message_id = ANY (message_ids)
        RETURNING id, enqueued_at, attempts, message_id, exchange, routing_key, ordering_key, failures
    ), from_waiting AS (
        DELETE FROM outbox.waiting WHERE message_id = ANY (message_ids)
        RETURNING id, enqueued_at, attempts, message_id, exchange, routing_key, ordering_key, failures
    ), from_review AS (
        DELETE FROM outbox.review WHERE message_id = ANY (message_ids)
        RETURNING id, enqueued_at, attempts, message_id, exchange, routing_key, ordering_key, failures
    ), discarded AS (
        INSERT INTO outbox.history (settled_at, outcome, settled_by, size, excused_attempts, payload_bytes, id,
                                    enqueued_at, attempts, message_id, exchange, routing_key, ordering_key, failures)
        SELECT now(), 'discarded', coalesce(actor, session_user), 0, 0, '', *
        FROM (TABLE from_event UNION ALL TABLE from_waiting UNION ALL TABLE from_review) AS moved
        RETURNING ordering_key
    )
    SELECT array_agg(ordering_key), (SELECT count(*) FROM from_event) INTO keys, unsent FROM discarded;

    DELETE FROM outbox.original WHERE message_id = ANY (message_ids);
    WITH scrubbed AS (
        UPDATE outbox.history SET payload = NULL, payload_bytes = NULL, headers = NULL, properties = NULL, size = 0
        WHERE message_id = ANY (message_ids) AND num_nonnulls(payload, payload_bytes) = 1
        RETURNING id, message_id
    ), received AS (
        UPDATE inbox.message SET payload = NULL, headers = NULL, properties = NULL
        WHERE id = ANY (inbox_ids) AND payload IS NOT NULL
        RETURNING NULL::bigint, message_id
    )
    INSERT INTO outbox.audit (action, actor, reason, event_id, message_id)
    SELECT 'erase', actor, reason, id, message_id FROM (TABLE scrubbed UNION ALL TABLE received) gone;
    GET DIAGNOSTICS erased = ROW_COUNT;

    PERFORM outbox.advance_lines(keys, at_once => true), outbox.ring();
    IF unsent > 0 THEN
        PERFORM outbox.recall();
    END IF;
    RETURN erased;
END
$$;

COMMENT ON FUNCTION outbox.erase IS
    'Removes the payloads and headers of these events everywhere, for good, and leaves tombstones in history. '
    'An event that was not yet published is discarded. Returns how many events it erased.';
