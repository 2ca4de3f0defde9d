CREATE OR REPLACE FUNCTION outbox.review_edit(
    ids bigint[], exchange text DEFAULT NULL, routing_key text DEFAULT NULL, headers jsonb DEFAULT NULL,
    payload json DEFAULT NULL, payload_bytes bytea DEFAULT NULL, reason text DEFAULT NULL, actor text DEFAULT NULL)
RETURNS TABLE (id bigint, done boolean, note text)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
#variable_conflict use_column
DECLARE
    keeps_payload boolean := payload IS NULL AND payload_bytes IS NULL;
    changes       jsonb := jsonb_strip_nulls(jsonb_build_object(
        'exchange', exchange, 'routing_key', routing_key,
        'headers', CASE WHEN headers IS NOT NULL THEN 'replaced' END,
        'payload', CASE WHEN NOT keeps_payload THEN 'replaced' END));
    acted         bigint[];
BEGIN
    IF changes = '{}' THEN
        RAISE invalid_parameter_value USING MESSAGE = 'outbox: the edit changes nothing';
    END IF;
    PERFORM outbox.lock_lines();

    INSERT INTO outbox.original (message_id, enqueued_at, exchange, routing_key, headers, payload, payload_bytes)
    SELECT message_id, enqueued_at, exchange, routing_key, headers, payload, payload_bytes
    FROM outbox.review WHERE id = ANY (ids);

    WITH edited AS (
        UPDATE outbox.review
        SET exchange = coalesce(review_edit.exchange, exchange),
            routing_key = coalesce(review_edit.routing_key, routing_key),
            headers = coalesce(review_edit.headers, headers),
            payload = CASE WHEN keeps_payload THEN payload ELSE review_edit.payload END,
            payload_bytes = CASE WHEN keeps_payload THEN payload_bytes ELSE review_edit.payload_bytes END,
            properties = CASE WHEN review_edit.headers IS NULL THEN properties END,
            size = NULL -- has check_event look at it again
        WHERE id = ANY (ids)
        RETURNING id, message_id
    ), logged AS (
        INSERT INTO outbox.audit (action, actor, reason, event_id, message_id, detail)
        SELECT 'edit', actor, reason, id, message_id, changes FROM edited
    )
    SELECT ARRAY(SELECT id FROM edited) INTO acted;

    RETURN QUERY SELECT * FROM outbox.report(ids, acted, 'not in review');
END
$$;

COMMENT ON FUNCTION outbox.review_edit IS
    'Changes what is given on events in review, and keeps the old values in outbox.original. They stay in review.';
