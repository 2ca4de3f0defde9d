-- Returns the payload's size.
CREATE OR REPLACE FUNCTION outbox.check_payload(payload json, payload_bytes bytea) RETURNS integer
LANGUAGE plpgsql AS $$
DECLARE
    bytes integer := octet_length(coalesce(payload_bytes, convert_to(payload::text, 'UTF8')));
BEGIN
    IF num_nonnulls(payload, payload_bytes) <> 1 THEN
        RAISE invalid_parameter_value USING COLUMN = 'payload',
            MESSAGE = 'outbox: exactly one of payload and payload_bytes must be set';
    ELSIF bytes > 16777216 THEN
        RAISE program_limit_exceeded USING COLUMN = 'payload',
            MESSAGE = format('outbox: payload is %s bytes; the limit is 16777216 (16 MiB)', bytes),
            HINT = 'Store large content elsewhere and send a reference to it.';
    END IF;
    RETURN bytes;
END
$$;
