-- Changes the parts that are given on messages in review, and keeps the old values in outbox.original. The ordering
-- key and the raw properties stay as they came.
CREATE OR REPLACE FUNCTION inbox.review_edit(
    ids bigint[], exchange text, routing_key text, headers jsonb, payload bytea)
RETURNS TABLE (id bigint, message_id text)
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    acted    inbox.review[] := ARRAY(
        SELECT r FROM inbox.review r WHERE r.id = ANY (ids) AND r.discarded_at IS NULL FOR UPDATE);
    messages bigint[] := ARRAY(SELECT a.message FROM unnest(acted) a);
BEGIN
    IF messages <> '{}' AND jsonb_typeof(headers) <> 'object' THEN
        RAISE invalid_parameter_value USING MESSAGE = 'inbox: headers must be a JSON object';
    END IF;

    INSERT INTO outbox.original (message_id, enqueued_at, exchange, routing_key, headers, payload_bytes)
    SELECT inbox.name_of(m.id, m.message_id), m.received_at, m.exchange, m.routing_key, m.headers, m.payload
    FROM inbox.message m WHERE m.id = ANY (messages);

    UPDATE inbox.message m
    SET exchange = coalesce(review_edit.exchange, m.exchange),
        routing_key = coalesce(review_edit.routing_key, m.routing_key),
        headers = coalesce(review_edit.headers, m.headers), payload = coalesce(review_edit.payload, m.payload)
    WHERE m.id = ANY (messages);

    RETURN QUERY SELECT * FROM inbox.report(acted);
END
$$;
