-- The SQL for one field of an event, over a row of the source: a column's name, or any expression. It is tried,
-- so that a mistake is reported now, and by field.
CREATE OR REPLACE FUNCTION outbox.adopt_field(source regclass, field text, INOUT expression text, OUT type regtype)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM 'PRAGMA:disable:security_warnings'; -- the caller's own SQL, run with the caller's own rights
    expression := coalesce((SELECT quote_ident(attname) FROM pg_attribute
                            WHERE attrelid = source AND attname::text = expression), '(' || expression || ')');
    -- COALESCE turns a domain into its base type.
    EXECUTE format('SELECT pg_typeof((SELECT coalesce(%s, NULL) FROM %s LIMIT 0))', expression, source) INTO type;
EXCEPTION
    WHEN insufficient_privilege THEN
        RAISE;
    WHEN syntax_error_or_access_rule_violation OR data_exception THEN
        RAISE invalid_parameter_value USING MESSAGE = format('outbox: %s: %s', field, SQLERRM),
            HINT = format('Put a constant in single quotes, and name the schema of a function. The columns are %s.',
                          (SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum) FROM pg_attribute
                           WHERE attrelid = source AND attnum > 0 AND NOT attisdropped));
END
$$;
