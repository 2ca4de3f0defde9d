-- The installed version, and the oldest version whose relay can still work with it.
CREATE OR REPLACE FUNCTION outbox.schema_version(OUT version integer, OUT usable_from integer)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT max(m.version), max(m.version) FILTER (WHERE m.breaking) FROM outbox.migration m
$$;
