-- A table's primary key, as SQL: its columns, the condition that finds a trigger's row by it, and its one column if
-- that is an integer, which then tells the order of the rows. All are NULL for a table that has none.
CREATE OR REPLACE FUNCTION outbox.adopt_key(source regclass, OUT columns text, OUT is_new_row text, OUT serial text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT string_agg(quote_ident(attname), ', '),
           -- The equality of an extension's type is in that extension's schema.
           string_agg(format('%1$I %2$s NEW.%1$I', attname,
                             CASE opcnamespace WHEN 'pg_catalog'::regnamespace THEN '='
                                 ELSE format('OPERATOR(%s.=)', opcnamespace::regnamespace) END), ' AND '),
           min(quote_ident(attname)) FILTER (WHERE indnkeyatts = 1
                                               AND atttypid IN ('integer'::regtype, 'bigint'::regtype))
    FROM pg_index, unnest(indkey::smallint[], indclass::oid[]) AS part (number, class), pg_attribute, pg_opclass o
    WHERE indrelid = source AND indisprimary AND attrelid = source AND attnum = part.number AND o.oid = part.class
$$;
