-- Headers, from whatever an application keeps in its column for them. It could insert that before, so nothing here
-- may fail: what is not an object is sent whole, in one header.
CREATE OR REPLACE FUNCTION outbox.as_headers(content json) RETURNS jsonb
LANGUAGE plpgsql IMMUTABLE STRICT AS $$
DECLARE
    headers jsonb;
BEGIN
    headers := content::jsonb;
    -- Text arrives as a string, and some applications encode their JSON twice.
    WHILE jsonb_typeof(headers) = 'string' AND headers <> '""' LOOP
        headers := (headers #>> '{}')::jsonb;
    END LOOP;
    RETURN CASE WHEN jsonb_typeof(headers) = 'object' THEN headers
                WHEN headers NOT IN ('[]', 'null', '""') THEN jsonb_build_object('x-headers', headers::text) END;
EXCEPTION WHEN data_exception THEN
    RETURN jsonb_build_object('x-headers', coalesce(headers #>> '{}', content::text));
END
$$;
