-- A missing id must be an error: taking all such messages for one would drop them as duplicates.
CREATE OR REPLACE FUNCTION inbox.required(field text, value text) RETURNS text
LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    IF coalesce(octet_length(value), 0) NOT BETWEEN 1 AND 1024 THEN
        RAISE invalid_parameter_value USING MESSAGE = format('inbox: %s must be given, in at most 1024 bytes', field);
    END IF;
    RETURN value;
END
$$;
