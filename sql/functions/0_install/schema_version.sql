-- The installed version, and the oldest version whose relay can still work with it.
CREATE OR REPLACE FUNCTION outbox.schema_version(OUT version integer, OUT usable_from integer)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT (installed -> 'version')::integer, (installed -> 'usable_from')::integer FROM outbox.installed() installed
$$;
