-- "anycompatible" lets the entity be an integer, a UUID or a string. A cast can be the caller's own code, so it is
-- made here, with the caller's rights.
CREATE OR REPLACE FUNCTION inbox.is_newer(consumer text, entity anycompatible, version bigint) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    RETURN inbox.note_version(consumer, entity::pg_catalog.text, version);
END
$$;

COMMENT ON FUNCTION inbox.is_newer IS
    'Records the version and returns true, unless this consumer has already applied that version of the entity or a '
    'later one.';
