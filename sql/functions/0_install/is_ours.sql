CREATE OR REPLACE FUNCTION outbox.is_ours(relation regclass) RETURNS boolean
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET quote_all_identifiers = off AS $$
    SELECT jsonb_exists(outbox.installed() -> 'names', relnamespace::regnamespace || '.' || relname)
    FROM pg_class WHERE oid = relation
$$;
