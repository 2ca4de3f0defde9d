-- Removes a relay that is stopping. If it leads, that frees the lease.
CREATE OR REPLACE FUNCTION outbox.resign(me uuid) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    DELETE FROM outbox.relay WHERE id = me;
END
$$;
