-- Writes outbox.installed. It is a function and not a row, so that it is in a dump of the schema alone, and outlasts
-- a test cleaner.
CREATE OR REPLACE FUNCTION outbox.note_installed(facts jsonb) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE OR REPLACE FUNCTION outbox.installed() RETURNS jsonb LANGUAGE sql STABLE RETURN %L::jsonb',
                   facts);
    COMMENT ON FUNCTION outbox.installed IS 'What migrate has installed: its version, and the names of its objects.';
END
$$;
