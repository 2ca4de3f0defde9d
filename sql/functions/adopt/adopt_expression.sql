-- The SQL for one value of a mapping, and its type. It is tried, so that a mistake is reported now, and by field.
-- "tail" is what follows the table's rows in a FROM clause.
CREATE OR REPLACE FUNCTION outbox.adopt_expression(
    source regclass, tail text, field text, INOUT expression text, OUT type regtype)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM 'PRAGMA:disable:security_warnings'; -- the caller's own SQL, run with the caller's own rights
    expression := coalesce(outbox.adopt_column(source, expression), '(' || expression || ')');
    -- COALESCE turns a domain into its base type, and refuses a set.
    EXECUTE format('SELECT pg_typeof((SELECT coalesce(%s, NULL) FROM unnest(ARRAY[NULL::%s]) %s LIMIT 0))',
                   expression, (SELECT reltype::regtype FROM pg_class WHERE oid = source), tail)
    INTO type;
EXCEPTION
    WHEN insufficient_privilege THEN
        RAISE;
    WHEN feature_not_supported THEN
        RAISE invalid_parameter_value USING MESSAGE = format('outbox: %s: %s', field, SQLERRM),
            HINT = 'If a row holds several events, give the set as each=EXPRESSION, and call its element "item".';
    WHEN syntax_error_or_access_rule_violation OR data_exception OR invalid_schema_name THEN
        RAISE invalid_parameter_value USING MESSAGE = format('outbox: %s: %s', field, SQLERRM),
            HINT = format('Put a constant in single quotes, and name the schema of a function. The columns are %s.',
                          (SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum) FROM pg_attribute
                           WHERE attrelid = source AND attnum > 0 AND NOT attisdropped));
END
$$;
