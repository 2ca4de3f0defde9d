-- The janitor's small chores.
CREATE OR REPLACE FUNCTION outbox.tidy() RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET lock_timeout = '500ms' AS $$
BEGIN
    DELETE FROM outbox.relay WHERE last_seen < now() - interval '1 day';
    DELETE FROM outbox.traffic WHERE minute < now() - interval '7 days';
    PERFORM outbox.count_traffic(backlog => (SELECT t.due FROM outbox.totals() t));
END
$$;
