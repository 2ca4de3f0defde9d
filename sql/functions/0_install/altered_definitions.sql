-- The functions, views and triggers that are not as migrate left them. Another major version of PostgreSQL may print
-- the same definition differently, so there it can tell only what is missing.
CREATE OR REPLACE FUNCTION outbox.altered_definitions() RETURNS SETOF text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH known AS MATERIALIZED (
        SELECT installed, outbox.digests(ARRAY(SELECT jsonb_object_keys(installed -> 'digests'))) AS digests
        FROM outbox.installed() installed)
    SELECT before.key FROM known, jsonb_each(installed -> 'digests') before
    WHERE digests -> before.key IS NULL
       OR digests -> before.key <> before.value
          AND (installed -> 'server')::integer = current_setting('server_version_num')::integer / 10000
$$;
