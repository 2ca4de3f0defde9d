-- The body of enqueue and enqueue_bytes.
CREATE OR REPLACE FUNCTION outbox.insert_event(
    exchange text, routing_key text, payload json, payload_bytes bytea, ordering_key text, headers jsonb,
    INOUT message_id text, idempotency_key text, deliver_at timestamptz, expires_at timestamptz, priority integer,
    type text, content_type text, content_encoding text, correlation_id text, reply_to text)
LANGUAGE plpgsql AS $$
DECLARE
    first_id text;
BEGIN
    IF idempotency_key IS NOT NULL THEN
        message_id := coalesce(message_id, outbox.new_message_id(clock_timestamp()));
        first_id := outbox.claim_idempotency_key(exchange, idempotency_key, message_id,
                                                 coalesce(payload_bytes, convert_to(payload::text, 'UTF8')));
        IF first_id IS NOT NULL THEN
            message_id := first_id;
            RETURN;
        END IF;
    END IF;

    INSERT INTO outbox.event AS e (exchange, routing_key, payload, payload_bytes, ordering_key, headers, message_id,
                                   deliver_at, expires_at, priority, type, content_type, content_encoding,
                                   correlation_id, reply_to)
    VALUES (exchange, routing_key, payload, payload_bytes, ordering_key, headers, message_id, deliver_at, expires_at,
            priority, type, content_type, content_encoding, correlation_id, reply_to)
    RETURNING e.message_id INTO message_id;
END
$$;
