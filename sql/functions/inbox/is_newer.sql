CREATE OR REPLACE FUNCTION inbox.is_newer(consumer text, entity anycompatible, version bigint) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_column
BEGIN
    INSERT INTO inbox.version AS known (consumer, entity, version)
    VALUES (inbox.required('consumer', is_newer.consumer), inbox.required('entity', is_newer.entity::text),
            is_newer.version)
    ON CONFLICT (consumer, entity) DO UPDATE SET version = excluded.version, at = now()
    WHERE known.version < excluded.version;
    RETURN FOUND;
END
$$;

COMMENT ON FUNCTION inbox.is_newer IS
    'Records the version and returns true, unless this consumer has already applied that version of the entity or a later one.';
