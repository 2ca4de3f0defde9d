CREATE OR REPLACE FUNCTION outbox.erase(message_ids text[], reason text DEFAULT NULL, actor text DEFAULT NULL)
RETURNS bigint
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_custom_plan SET jit = off AS $$
#variable_conflict use_column
DECLARE
    ids         bigint[];
    stamps      timestamptz[];
    undelivered outbox.delivery[];
    unsent      text[];
    any_read    boolean;
    erased      bigint;
BEGIN
    PERFORM pg_advisory_xact_lock(outbox.lock_id('erase'));

    -- A replay with new ids made copies under other names.
    message_ids := ARRAY(
        WITH RECURSIVE copy (message_id) AS (
            SELECT unnest(message_ids) COLLATE "C"
            UNION
            SELECT a.detail ->> 'new_message_id' FROM copy JOIN outbox.audit a USING (message_id)
            WHERE a.detail -> 'new_message_id' IS NOT NULL)
        SELECT message_id FROM copy);
    UPDATE outbox.idempotency_key SET fingerprint = '' WHERE message_id = ANY (message_ids);

    -- With this lock held, no message moves, and the relay can only settle a delivery.
    PERFORM outbox.lock_lines();
    SELECT array_agg(id ORDER BY id), array_agg(enqueued_at ORDER BY id) INTO ids, stamps
    FROM outbox.message WHERE message_id = ANY (message_ids);

    WITH due AS (
        DELETE FROM outbox.delivery d WHERE outbox.is_listed(id, enqueued_at, ids, stamps) RETURNING d
    ), scheduled AS (
        DELETE FROM outbox.scheduled s WHERE outbox.is_listed(id, enqueued_at, ids, stamps)
        RETURNING ROW(s.*)::outbox.delivery
    ), aside AS (
        DELETE FROM outbox.aside a WHERE outbox.is_listed(id, enqueued_at, ids, stamps) RETURNING outbox.delivery_of(a)
    )
    SELECT ARRAY(TABLE due UNION ALL TABLE scheduled UNION ALL TABLE aside), EXISTS (TABLE due)
    INTO undelivered, any_read;
    unsent := ARRAY(SELECT message_id FROM outbox.message WHERE id = ANY (ARRAY(SELECT id FROM unnest(undelivered))));
    PERFORM outbox.discard(undelivered, actor);
    IF any_read THEN
        PERFORM outbox.recall();
    END IF;

    WITH scrubbed AS (
        UPDATE outbox.message SET payload = NULL, payload_bytes = NULL, headers = NULL, properties = NULL, size = 0
        WHERE outbox.is_listed(id, enqueued_at, ids, stamps) AND num_nonnulls(payload, payload_bytes) = 1
        RETURNING id, message_id
    ), scrubbed_v1 AS (
        UPDATE outbox.history_v1 SET payload = NULL, payload_bytes = NULL, headers = NULL, properties = NULL, size = 0
        WHERE message_id = ANY (message_ids) AND num_nonnulls(payload, payload_bytes) = 1
        RETURNING id, message_id
    )
    INSERT INTO outbox.audit (action, actor, reason, event_id, message_id)
    SELECT 'erase', actor, reason, id, message_id
    FROM (TABLE scrubbed UNION ALL TABLE scrubbed_v1 UNION ALL SELECT * FROM inbox.erase(message_ids, unsent)) gone;
    GET DIAGNOSTICS erased = ROW_COUNT;

    DELETE FROM outbox.original WHERE message_id = ANY (message_ids);
    RETURN erased;
END
$$;

COMMENT ON FUNCTION outbox.erase IS
    'Removes the payloads and headers of these events everywhere, for good, and leaves tombstones in history. '
    'An event that was not yet published is discarded. Returns how many events it erased.';
