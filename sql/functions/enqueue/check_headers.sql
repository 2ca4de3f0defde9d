-- Checks that headers can travel as an AMQP field table, and returns their size.
--
-- Properties must fit one 128 KiB frame. Half of it is left for what the broker adds when it dead-letters.
CREATE OR REPLACE FUNCTION outbox.check_headers(headers jsonb) RETURNS integer
LANGUAGE plpgsql AS $$
DECLARE
    bytes integer := octet_length(headers::text);
    name  text;
BEGIN
    IF jsonb_typeof(headers) <> 'object' THEN
        RAISE invalid_parameter_value USING COLUMN = 'headers',
            MESSAGE = format('outbox: headers must be a JSON object, not a JSON %s', jsonb_typeof(headers));
    END IF;

    -- What is far too large is refused without being walked.
    IF bytes <= 8 * 65536 THEN
        bytes := outbox.check_header_value(headers, 1);
    END IF;
    IF bytes > 65536 THEN
        RAISE program_limit_exceeded USING COLUMN = 'headers',
            MESSAGE = format('outbox: headers are %s bytes; the limit is 65536', bytes);
    END IF;

    FOREACH name IN ARRAY ARRAY['CC', 'BCC'] LOOP
        IF jsonb_typeof(headers -> name) <> 'array' OR headers -> name @@ 'strict $[*].type() != "string"' THEN
            RAISE invalid_parameter_value USING COLUMN = 'headers',
                MESSAGE = format('outbox: %s in headers must be an array of strings', name),
                DETAIL = 'RabbitMQ reads it as further routing keys.';
        END IF;
    END LOOP;
    RETURN bytes;
END
$$;
