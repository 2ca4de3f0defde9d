-- Behind enqueue, INSERT and COPY alike. It runs in the application's transaction, and PL/pgSQL sets each expression
-- up anew in each transaction, so the usual event passes through as few as possible. It only inserts: writers that
-- read or deleted events would abort each other under SERIALIZABLE.
CREATE OR REPLACE FUNCTION outbox.add_event(
    exchange text, routing_key text, payload json, payload_bytes bytea, ordering_key text, headers jsonb,
    INOUT message_id text, idempotency_key text, deliver_at timestamptz, expires_at timestamptz, priority integer,
    type text, content_type text, content_encoding text, correlation_id text, reply_to text,
    OUT id bigint, OUT enqueued_at timestamptz, OUT size integer)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    header_text text;
    first_id    text;
    slot        smallint;
BEGIN
    enqueued_at := clock_timestamp();
    message_id := coalesce(message_id, outbox.new_message_id(enqueued_at));
    size := octet_length(coalesce(payload_bytes, convert_to(payload::text, 'UTF8')));

    IF (size <= 16777216 AND (payload IS NULL OR payload_bytes IS NULL) AND message_id <> ''
        AND priority IS NULL AND reply_to IS NULL AND expires_at IS NULL AND getdatabaseencoding() = 'UTF8'
        AND octet_length(concat(exchange, routing_key, ordering_key, message_id, idempotency_key, type, content_type,
                                content_encoding, correlation_id)) <= 255) IS NOT TRUE THEN
        -- The relay looks keys up by their UTF-8, and some encodings have two codes for one character.
        ordering_key := convert_from(convert_to(ordering_key, 'UTF8'), 'UTF8');
        size := outbox.check_payload(payload, payload_bytes);
        PERFORM outbox.check_properties(exchange, routing_key, ordering_key, message_id, idempotency_key, deliver_at,
                                        expires_at, priority, type, content_type, content_encoding, correlation_id,
                                        reply_to);
    END IF;

    IF headers IS NOT NULL OR current_setting('outbox.traceparent', true) <> '' THEN
        headers := outbox.with_trace_context(nullif(headers, 'null'));
        header_text := headers::text;
        size := size + CASE WHEN headers IS NULL THEN 0
                            WHEN outbox.are_plain_headers(headers, header_text) THEN octet_length(header_text)
                            ELSE outbox.check_headers(headers) END;
    END IF;

    IF idempotency_key IS NOT NULL THEN
        first_id := outbox.claim_idempotency_key(exchange, idempotency_key, message_id,
                                                 coalesce(payload_bytes, convert_to(payload::text, 'UTF8')));
        IF first_id IS NOT NULL THEN
            message_id := first_id;
            RETURN;
        END IF;
    END IF;

    id := outbox.next_id();
    slot := outbox.slot_now();
    INSERT INTO outbox.message
    VALUES (id, enqueued_at, deliver_at, expires_at, size, priority, slot, false, message_id, exchange, routing_key,
            ordering_key, type, content_type, content_encoding, correlation_id, reply_to, header_text::json, payload,
            payload_bytes);

    IF deliver_at IS NULL OR deliver_at <= now() AND isfinite(deliver_at) THEN
        INSERT INTO outbox.delivery
        VALUES (id, enqueued_at, deliver_at, expires_at, size, 0, 0, slot, DEFAULT, exchange, routing_key, ordering_key);
    ELSIF isfinite(deliver_at) THEN
        INSERT INTO outbox.scheduled
        VALUES (id, enqueued_at, deliver_at, expires_at, size, 0, 0, slot, DEFAULT, exchange, routing_key, ordering_key);
    ELSE
        RAISE invalid_parameter_value USING COLUMN = 'deliver_at', MESSAGE = 'outbox: deliver_at must be finite';
    END IF;
END
$$;
