-- NULL for text that is not JSON.
CREATE OR REPLACE FUNCTION outbox.as_json(payload text) RETURNS json
LANGUAGE plpgsql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN payload::json;
EXCEPTION WHEN invalid_text_representation THEN
    RETURN NULL;
END
$$;
