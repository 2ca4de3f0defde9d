-- All that `outbox-relay status` shows, in one snapshot. Durations are in seconds.
CREATE OR REPLACE FUNCTION outbox.status() RETURNS json
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
BEGIN
    RETURN json_build_object(
        'database', current_database(),
        'at', now(),
        'relays', (SELECT coalesce(json_agg(r), '[]')
                   FROM (SELECT *, extract(epoch FROM now() - last_seen) AS silent_for FROM outbox.relays
                         ORDER BY role = 'gone', role, last_seen DESC LIMIT 10) r),
        'totals', (SELECT to_jsonb(t) || jsonb_build_object('lag', extract(epoch FROM t.lag)) FROM outbox.totals() t),
        'minutes', (SELECT json_agg(m ORDER BY m.minute)
                    FROM (SELECT minute, coalesce(t.published, 0) AS published,
                                 coalesce(t.failed_attempts, 0) AS failed_attempts,
                                 extract(epoch FROM t.mean_delay) AS mean_delay, t.backlog
                          FROM generate_series(date_trunc('minute', now(), 'UTC') - interval '59 minutes', now(),
                                               '1 minute') AS minute
                          LEFT JOIN outbox.throughput t USING (minute)) m),
        'health', (SELECT json_agg(h) FROM outbox.health h));
END
$$;
