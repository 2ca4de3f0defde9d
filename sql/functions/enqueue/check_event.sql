-- The one set of checks, for enqueue, INSERT, COPY and edits alike: refuses what could never be sent, and
-- fills in the message id and the size. It runs in the application's transaction, so the usual event passes
-- through as few expressions as possible.
CREATE OR REPLACE FUNCTION outbox.check_event() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    -- An event that comes back from waiting has been here before.
    IF NEW.size IS NOT NULL THEN
        RETURN NEW;
    END IF;

    NEW.message_id := coalesce(NEW.message_id, outbox.new_message_id(NEW.enqueued_at));
    NEW.size := octet_length(coalesce(NEW.payload_bytes, convert_to(NEW.payload::text, 'UTF8')));

    IF num_nonnulls(NEW.payload, NEW.payload_bytes) <> 1 THEN
        RAISE invalid_parameter_value USING COLUMN = 'payload',
            MESSAGE = 'outbox: exactly one of payload and payload_bytes must be set';
    ELSIF NEW.size > 16777216 THEN
        RAISE program_limit_exceeded USING COLUMN = 'payload',
            MESSAGE = format('outbox: payload is %s bytes; the limit is 16777216 (16 MiB)', NEW.size),
            HINT = 'Store large content elsewhere and send a reference to it.';
    END IF;

    IF getdatabaseencoding() <> 'UTF8'
       OR octet_length(concat(NEW.exchange, NEW.routing_key, NEW.ordering_key, NEW.message_id, NEW.type,
                              NEW.content_type, NEW.content_encoding, NEW.correlation_id, NEW.reply_to)) > 255 THEN
        -- The relay looks keys up by their UTF-8, and some encodings have two codes for one character.
        NEW.ordering_key := convert_from(convert_to(NEW.ordering_key, 'UTF8'), 'UTF8');
        PERFORM outbox.check_name('exchange', NEW.exchange), outbox.check_name('routing_key', NEW.routing_key),
                outbox.check_name('ordering_key', NEW.ordering_key), outbox.check_name('message_id', NEW.message_id),
                outbox.check_name('type', NEW.type), outbox.check_name('content_type', NEW.content_type),
                outbox.check_name('content_encoding', NEW.content_encoding),
                outbox.check_name('correlation_id', NEW.correlation_id), outbox.check_name('reply_to', NEW.reply_to);
    END IF;

    IF NEW.message_id = '' THEN
        RAISE invalid_parameter_value USING COLUMN = 'message_id',
            MESSAGE = 'outbox: message_id is empty', HINT = 'Leave it NULL to have one generated.';
    END IF;

    IF num_nonnulls(NEW.priority, NEW.reply_to, NEW.deliver_at, NEW.headers,
                    nullif(current_setting('outbox.traceparent', true), '')) = 0 THEN
        RETURN NEW;
    ELSIF NEW.priority NOT BETWEEN 0 AND 255 THEN
        RAISE numeric_value_out_of_range USING COLUMN = 'priority',
            MESSAGE = format('outbox: priority is %s; the limit is 0 to 255', NEW.priority);
    ELSIF NEW.reply_to = 'amq.rabbitmq.reply-to' THEN
        RAISE invalid_parameter_value USING COLUMN = 'reply_to',
            MESSAGE = 'outbox: reply_to cannot be amq.rabbitmq.reply-to',
            DETAIL = 'Direct reply-to answers the publishing connection, which is the relay''s.';
    ELSIF NOT isfinite(NEW.deliver_at) THEN
        RAISE invalid_parameter_value USING COLUMN = 'deliver_at', MESSAGE = 'outbox: deliver_at must be finite';
    ELSIF NEW.expires_at <= NEW.deliver_at THEN
        RAISE invalid_parameter_value USING COLUMN = 'expires_at',
            MESSAGE = 'outbox: expires_at must be later than deliver_at';
    END IF;

    NEW.headers := nullif(NEW.headers, 'null');
    IF TG_OP = 'INSERT' AND current_setting('outbox.traceparent', true) <> ''
       AND coalesce(jsonb_typeof(NEW.headers) = 'object' AND NOT NEW.headers ? 'traceparent', true) THEN
        NEW.headers := jsonb_strip_nulls(jsonb_build_object(
            'traceparent', current_setting('outbox.traceparent'),
            'tracestate', nullif(current_setting('outbox.tracestate', true), ''))) || coalesce(NEW.headers, '{}');
    END IF;
    IF NEW.headers IS NOT NULL THEN
        NEW.size := NEW.size + outbox.check_headers(NEW.headers);
    END IF;
    RETURN NEW;
END
$$;
