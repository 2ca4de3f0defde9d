-- Checks one header value, and returns its size in an AMQP field table, without the type byte.
CREATE OR REPLACE FUNCTION outbox.check_header_value(value jsonb, depth integer) RETURNS integer
LANGUAGE plpgsql AS $$
DECLARE
    kind  text := jsonb_typeof(value);
    bytes integer := 4;
    key   text;
    item  jsonb;
BEGIN
    IF kind = 'string' THEN
        RETURN 4 + octet_length(convert_to(value #>> '{}', 'UTF8'));
    ELSIF kind = 'boolean' THEN
        RETURN 1;
    ELSIF kind = 'null' THEN
        RETURN 0;
    ELSIF kind = 'number' THEN
        IF (CASE scale(value::numeric)
            WHEN 0 THEN value::numeric NOT BETWEEN -9223372036854775808 AND 9223372036854775807
            ELSE abs(value::numeric) > 1.7976931348623157e308 END) THEN
            RAISE numeric_value_out_of_range USING COLUMN = 'headers',
                MESSAGE = format('outbox: headers hold the number %s; the limit is 64 bits', left(value::text, 40)),
                HINT = 'Send it as a string.';
        END IF;
        RETURN 8;
    ELSIF depth > 16 THEN
        RAISE program_limit_exceeded USING COLUMN = 'headers',
            MESSAGE = 'outbox: headers are nested too deeply; the limit is 16 levels';
    ELSIF kind = 'array' THEN
        FOR item IN SELECT jsonb_array_elements(value) LOOP
            bytes := bytes + 1 + outbox.check_header_value(item, depth + 1);
        END LOOP;
        RETURN bytes;
    END IF;

    FOR key, item IN SELECT * FROM jsonb_each(value) LOOP
        IF octet_length(convert_to(key, 'UTF8')) NOT BETWEEN 1 AND 255 THEN
            RAISE program_limit_exceeded USING COLUMN = 'headers',
                MESSAGE = format('outbox: a key in headers is %s bytes; the limit is 1 to 255',
                                 octet_length(convert_to(key, 'UTF8')));
        END IF;
        bytes := bytes + 2 + octet_length(convert_to(key, 'UTF8')) + outbox.check_header_value(item, depth + 1);
    END LOOP;
    RETURN bytes;
END
$$;
