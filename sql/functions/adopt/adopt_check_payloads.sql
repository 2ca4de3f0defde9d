-- Refuses a column whose values only stand for their content. No type tells that, so it goes by a sample of rows.
CREATE OR REPLACE FUNCTION outbox.adopt_check_payloads(payload_column text, sample text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    content text;
    hint    text;
BEGIN
    PERFORM 'PRAGMA:disable:security_warnings'; -- the caller's own SQL, run with the caller's own rights
    FOR content IN EXECUTE format('SELECT concat(%s) FROM %s AS sample', payload_column, sample) LOOP
        IF content ~ '^[0-9]{5,10}$' THEN
            SELECT 'They are the numbers of large objects. Map convert_from(lo_get(%1$s::oid), ''UTF8'') for those'
            INTO hint FROM pg_largeobject_metadata WHERE oid = least(content::bigint, 4294967295)::oid;
        ELSIF content ~ '^"[{[]' AND outbox.as_json(content) IS NOT NULL AND strpos(content, E'\\u0000') = 0 THEN
            SELECT 'They are JSON inside a JSON string. Map %1$s::json #>> ''{}'' for the inner JSON'
            INTO hint WHERE outbox.as_json(content::json #>> '{}') IS NOT NULL;
        END IF;
        IF hint IS NOT NULL THEN
            RAISE invalid_parameter_value USING
                MESSAGE = format('outbox: the latest values of %s do not look like payloads', payload_column),
                HINT = format(hint || ', or %1$s::text to send them as they are.', payload_column);
        END IF;
    END LOOP;
END
$$;
