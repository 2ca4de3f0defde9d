-- The name for a table's trigger function: the one it has, or else one that no other table's has. A table that was
-- renamed keeps its function, and a new table may take its old name.
CREATE OR REPLACE FUNCTION outbox.adopt_function(source regclass) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT coalesce(
        (SELECT tgfoid::regproc::text FROM pg_trigger WHERE tgrelid = source AND tgname = 'outbox_relay'),
        (SELECT name
         FROM pg_class, generate_series(1, 1000) n,
              format('%s.%I', relnamespace::regnamespace,
                     concat(CASE WHEN octet_length(relname::text) <= 48 THEN relname ELSE md5(relname) END,
                            '_to_outbox', nullif(n, 1))) name
         WHERE oid = source AND to_regprocedure(name || '()') IS NULL ORDER BY n LIMIT 1))
$$;
