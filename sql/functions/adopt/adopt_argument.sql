-- The SQL that turns a value of this type into an argument of outbox.enqueue_row. A type is refused if its values
-- could fail the application's insert, or could be read in more than one way.
CREATE OR REPLACE FUNCTION outbox.adopt_argument(field text, expression text, type regtype) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    kind pg_type := (SELECT t FROM pg_type t WHERE t.oid = type);
    hint text;
BEGIN
    CASE
    WHEN field = 'payload' AND type = 'oid'::regtype THEN
        hint := 'It names a large object. Map lo_get(%1$s) for bytes, or convert_from(lo_get(%1$s), ''UTF8'') for '
                'text. A writer can then publish any large object that the table''s owner may read, and no other.';
    WHEN field = 'payload' THEN
        RETURN format('coalesce(%s, NULL)', expression); -- the base type of a domain
    WHEN field IN ('deliver_at', 'expires_at') THEN
        IF type = 'timestamptz'::regtype THEN
            RETURN expression;
        END IF;
        hint := 'Each writer would read it in its own time zone. Say which, as in %s::timestamp AT TIME ZONE ''UTC''.';
    WHEN field = 'priority' THEN
        IF kind.typcategory = 'N' THEN
            RETURN expression || '::integer';
        END IF;
        hint := 'Map a number from 0 to 255.';
    WHEN type = 'bytea'::regtype THEN
        hint := 'Say what the bytes are, as in convert_from(%1$s, ''UTF8'') or encode(%1$s, ''hex'').';
    WHEN field = 'headers' THEN
        IF kind.typcategory IN ('S', 'C', 'P') OR kind.typname IN ('json', 'jsonb', 'hstore') THEN
            RETURN format('outbox.as_headers(to_json(coalesce(%s, NULL)))', expression);
        END IF;
        hint := 'Give the header a name, as in jsonb_build_object(''name'', %s).';
    WHEN type IN ('json'::regtype, 'jsonb'::regtype) THEN
        RETURN format('%s #>> ''{}''', expression); -- a string without its quotes
    WHEN kind.typtype <> 'b' THEN
        -- Whoever owns such a type can define its cast to text, but not its output function.
        RETURN format('nullif(concat(%s), '''')', expression);
    ELSE
        RETURN expression || '::text';
    END CASE;
    RAISE invalid_parameter_value USING HINT = format(hint, expression),
        MESSAGE = format('outbox: %s cannot be taken from a value of type %s', field, type);
END
$$;
