-- The transactions that may still commit an event. A prepared transaction has no pid, but keeps its
-- virtual transaction id.
CREATE OR REPLACE FUNCTION outbox.open_writers() RETURNS SETOF text
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN QUERY
    SELECT DISTINCT l.virtualtransaction FROM pg_locks l
    WHERE l.locktype = 'relation' AND l.relation = 'outbox.event'::regclass AND l.mode = 'RowExclusiveLock'
      AND l.database = (SELECT oid FROM pg_database WHERE datname = current_database());
END
$$;
