-- The transactions that have drawn an id, and so may still commit an event. A prepared transaction has no pid, but
-- keeps its virtual transaction id. xid is given for one that this statement's snapshot knows to be running.
CREATE OR REPLACE FUNCTION outbox.open_writers() RETURNS TABLE (name text, xid bigint)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN QUERY
    SELECT l.virtualtransaction, min(running::text::bigint)
    FROM pg_locks l
    LEFT JOIN pg_snapshot_xip(pg_current_snapshot()) running
        ON l.transactionid = running::xid AND l.mode = 'ExclusiveLock'
    GROUP BY 1
    HAVING bool_or(l.relation = 'outbox.event_id_seq'::regclass AND l.mode = 'RowExclusiveLock'
                   AND l.database = (SELECT oid FROM pg_database WHERE datname = current_database()));
END
$$;
