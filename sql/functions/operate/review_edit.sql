CREATE OR REPLACE FUNCTION outbox.review_edit(
    ids bigint[], exchange text DEFAULT NULL, routing_key text DEFAULT NULL, headers jsonb DEFAULT NULL,
    payload json DEFAULT NULL, payload_bytes bytea DEFAULT NULL, reason text DEFAULT NULL, actor text DEFAULT NULL)
RETURNS TABLE (id bigint, done boolean, note text)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
#variable_conflict use_column
DECLARE
    new_headers  jsonb := nullif(headers, 'null');
    payload_size integer;
    changes      jsonb := jsonb_strip_nulls(jsonb_build_object(
        'exchange', exchange, 'routing_key', routing_key,
        'headers', CASE WHEN headers IS NOT NULL THEN 'replaced' END,
        'payload', CASE WHEN num_nonnulls(payload, payload_bytes) > 0 THEN 'replaced' END));
    own_ids      bigint[];
    stamps       timestamptz[];
    acted        bigint[];
BEGIN
    IF changes = '{}' THEN
        RAISE invalid_parameter_value USING MESSAGE = 'outbox: the edit changes nothing';
    END IF;
    payload_size := CASE WHEN changes -> 'payload' IS NOT NULL THEN outbox.check_payload(payload, payload_bytes) END;
    PERFORM outbox.check_name('exchange', exchange), outbox.check_name('routing_key', routing_key), outbox.lock_lines();

    SELECT array_agg(id ORDER BY id), array_agg(enqueued_at ORDER BY id) INTO own_ids, stamps
    FROM outbox.aside WHERE id = ANY (ids) AND review_since IS NOT NULL;

    -- A dead letter came with headers that need not pass our checks, so only those that change are checked.
    PERFORM outbox.check_headers(
        CASE WHEN properties IS NULL OR jsonb_typeof(new_headers) <> 'object' THEN new_headers
             ELSE new_headers - ARRAY(SELECT key FROM jsonb_each(headers::jsonb) WHERE value = new_headers -> key) END)
    FROM outbox.message WHERE new_headers IS NOT NULL AND outbox.is_listed(id, enqueued_at, own_ids, stamps);

    INSERT INTO outbox.original (message_id, enqueued_at, exchange, routing_key, headers, payload, payload_bytes)
    SELECT message_id, enqueued_at, exchange, routing_key, headers::jsonb, payload, payload_bytes
    FROM outbox.message WHERE outbox.is_listed(id, enqueued_at, own_ids, stamps);

    WITH edited AS (
        UPDATE outbox.message
        SET exchange = coalesce(review_edit.exchange, exchange),
            routing_key = coalesce(review_edit.routing_key, routing_key),
            headers = CASE WHEN review_edit.headers IS NULL THEN headers
                           WHEN properties IS NULL THEN new_headers::json ELSE coalesce(new_headers::json, '{}') END,
            payload = CASE WHEN payload_size IS NULL THEN payload ELSE review_edit.payload END,
            payload_bytes = CASE WHEN payload_size IS NULL THEN payload_bytes ELSE review_edit.payload_bytes END,
            size = CASE WHEN payload_size IS NULL AND review_edit.headers IS NULL THEN size
                        ELSE coalesce(payload_size, octet_length(payload_bytes), octet_length(payload::text), 0)
                             + coalesce(octet_length(coalesce(review_edit.headers::text, headers::text)), 0) END
        WHERE outbox.is_listed(id, enqueued_at, own_ids, stamps)
        RETURNING id, message_id
    ), logged AS (
        INSERT INTO outbox.audit (action, actor, reason, event_id, message_id, detail)
        SELECT 'edit', actor, reason, id, message_id, changes
        FROM (TABLE edited
              UNION ALL
              SELECT * FROM inbox.review_edit(
                  ids, review_edit.exchange, review_edit.routing_key,
                  CASE review_edit.headers WHEN 'null' THEN '{}' ELSE review_edit.headers END,
                  coalesce(review_edit.payload_bytes, convert_to(review_edit.payload::text, 'UTF8')))) changed
        RETURNING event_id
    )
    SELECT ARRAY(TABLE logged) INTO acted;

    UPDATE outbox.aside a
    SET (exchange, routing_key, size) = (SELECT m.exchange, m.routing_key, m.size
                                         FROM outbox.message_of(a.id, a.slot, a.enqueued_at) m)
    WHERE a.id = ANY (acted);

    RETURN QUERY SELECT * FROM outbox.report(ids, acted, 'not in review');
END
$$;

COMMENT ON FUNCTION outbox.review_edit IS
    'Changes what is given on events in review, and keeps the old values in outbox.original. They stay in review.';
