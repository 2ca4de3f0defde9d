-- The SQL for a column that is given by its exact name, which needs no quotes. NULL if there is no such column.
CREATE OR REPLACE FUNCTION outbox.adopt_column(source regclass, name text) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT quote_ident(attname) FROM pg_attribute WHERE attrelid = source AND attname::text = name
$$;
