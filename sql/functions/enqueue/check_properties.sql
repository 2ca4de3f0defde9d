-- Refuses what could never be sent.
CREATE OR REPLACE FUNCTION outbox.check_properties(
    exchange text, routing_key text, ordering_key text, message_id text, idempotency_key text, deliver_at timestamptz,
    expires_at timestamptz, priority integer, type text, content_type text, content_encoding text, correlation_id text,
    reply_to text)
RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF getdatabaseencoding() <> 'UTF8'
       OR octet_length(concat(exchange, routing_key, ordering_key, message_id, idempotency_key, type, content_type,
                              content_encoding, correlation_id, reply_to)) > 255 THEN
        PERFORM outbox.check_name('exchange', exchange), outbox.check_name('routing_key', routing_key),
                outbox.check_name('ordering_key', ordering_key), outbox.check_name('message_id', message_id),
                outbox.check_name('idempotency_key', idempotency_key), outbox.check_name('type', type),
                outbox.check_name('content_type', content_type),
                outbox.check_name('content_encoding', content_encoding),
                outbox.check_name('correlation_id', correlation_id), outbox.check_name('reply_to', reply_to);
    END IF;

    IF message_id = '' THEN
        RAISE invalid_parameter_value USING COLUMN = 'message_id',
            MESSAGE = 'outbox: message_id is empty', HINT = 'Leave it NULL to have one generated.';
    ELSIF priority NOT BETWEEN 0 AND 255 THEN
        RAISE numeric_value_out_of_range USING COLUMN = 'priority',
            MESSAGE = format('outbox: priority is %s; the limit is 0 to 255', priority);
    ELSIF reply_to = 'amq.rabbitmq.reply-to' THEN
        RAISE invalid_parameter_value USING COLUMN = 'reply_to',
            MESSAGE = 'outbox: reply_to cannot be amq.rabbitmq.reply-to',
            DETAIL = 'Direct reply-to answers the publishing connection, which is the relay''s.';
    ELSIF expires_at <= deliver_at THEN
        RAISE invalid_parameter_value USING COLUMN = 'expires_at',
            MESSAGE = 'outbox: expires_at must be later than deliver_at';
    END IF;
END
$$;
