-- Another role's xact_start is hidden, but its snapshot is not. The relay writes outbox.traffic every
-- minute, so the first row written after a snapshot tells how old that is at least.
CREATE OR REPLACE VIEW outbox.old_transactions AS
SELECT holder.pid, holder.name, holder.kind,
       now() - least(holder.started_at, (SELECT min(t.minute) + interval '1 minute' FROM outbox.traffic t
                                         WHERE t.minute > now() - interval '1 day' AND age(t.xmin) <= holder.xids))
                                             AS age
FROM (SELECT pid, concat_ws(' ', usename, nullif(application_name, '')) AS name, 'session' AS kind,
             xact_start AS started_at, greatest(age(backend_xmin), age(backend_xid)) AS xids
      FROM pg_stat_activity
      WHERE usesysid IS NOT NULL AND pid <> pg_backend_pid()
        AND (backend_xid IS NOT NULL OR backend_xmin IS NOT NULL AND coalesce(datname = current_database(), true))
      UNION ALL
      SELECT NULL, gid, 'prepared transaction', prepared, age(transaction) FROM pg_prepared_xacts
      UNION ALL
      SELECT active_pid, slot_name::text, 'replication slot', NULL, age(xmin) FROM pg_replication_slots
      WHERE xmin IS NOT NULL) holder;

COMMENT ON VIEW outbox.old_transactions IS 'What keeps vacuum from removing settled events, and for at least how long.';
