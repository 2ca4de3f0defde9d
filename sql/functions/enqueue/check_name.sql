-- AMQP carries names and text properties as at most 255 bytes. Keys share the limit.
CREATE OR REPLACE FUNCTION outbox.check_name(field text, value text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    bytes integer := octet_length(convert_to(value, 'UTF8'));
BEGIN
    IF bytes > 255 THEN
        RAISE program_limit_exceeded USING COLUMN = field,
            MESSAGE = format('outbox: %s is %s bytes; the limit is 255', field, bytes);
    END IF;
END
$$;
