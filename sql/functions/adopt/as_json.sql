-- NULL for text that is not JSON. The triggers of release 0.1.0 call this too.
CREATE OR REPLACE FUNCTION outbox.as_json(payload text) RETURNS json
LANGUAGE plpgsql IMMUTABLE STRICT AS $$
BEGIN
    RETURN payload::json;
EXCEPTION WHEN data_exception OR statement_too_complex THEN
    RETURN NULL;
END
$$;
