-- The part of inbox.is_newer that needs the owner's rights.
CREATE OR REPLACE FUNCTION inbox.note_version(consumer text, entity text, version bigint) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_column
BEGIN
    INSERT INTO inbox.version AS known (consumer, entity, version)
    VALUES (inbox.required('consumer', note_version.consumer), inbox.required('entity', note_version.entity),
            note_version.version)
    ON CONFLICT (consumer, entity) DO UPDATE SET version = excluded.version, at = now()
    WHERE known.version < excluded.version;
    RETURN FOUND;
END
$$;
