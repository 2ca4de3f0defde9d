CREATE OR REPLACE FUNCTION outbox.totals(
    OUT due bigint, OUT pending bigint, OUT scheduled bigint, OUT retrying bigint, OUT behind_key bigint,
    OUT held bigint, OUT review bigint, OUT exact boolean, OUT lag interval)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_sort = off SET jit = off AS $$
    SELECT coalesce(sum(events) FILTER (WHERE label NOT IN ('scheduled', 'review')), 0),
           coalesce(sum(events) FILTER (WHERE label = 'event'), 0),
           coalesce(sum(events) FILTER (WHERE label = 'scheduled'), 0),
           coalesce(sum(events) FILTER (WHERE label = 'retry'), 0),
           coalesce(sum(events) FILTER (WHERE label = 'follower'), 0),
           coalesce(sum(events) FILTER (WHERE label = 'held'), 0),
           coalesce(sum(events) FILTER (WHERE label = 'review'), 0),
           coalesce(bool_and(c.exact), true),
           -- The wait of an event that is being retried is its backoff, not the relay's lag.
           now() - least(now(),
                         (SELECT min(greatest(e.enqueued_at, e.deliver_at))
                          FROM (SELECT * FROM outbox.event ORDER BY id LIMIT 1000) e
                          WHERE e.attempts = 0 AND isfinite(e.enqueued_at)),
                         (SELECT min(w.due_at) FROM outbox.waiting w))
    FROM (SELECT * FROM outbox.census('outbox.event', '''event''::text')
          UNION ALL SELECT * FROM outbox.census('outbox.waiting', 'kind')
          UNION ALL SELECT * FROM outbox.census('outbox.review', '''review''::text')) c
$$;

COMMENT ON FUNCTION outbox.totals IS
    'How many events are where, quickly. Above 20,000 in a table they are estimates, and exact is false. '
    'lag is how long the oldest event that could be published has been due.';
