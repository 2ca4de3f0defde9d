-- The janitor's small chores.
CREATE OR REPLACE FUNCTION outbox.tidy() RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    DELETE FROM outbox.relay WHERE last_seen < now() - interval '1 day';
END
$$;
