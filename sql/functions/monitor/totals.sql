CREATE OR REPLACE FUNCTION outbox.totals(
    OUT due bigint, OUT pending bigint, OUT scheduled bigint, OUT retrying bigint, OUT behind_key bigint,
    OUT held bigint, OUT review bigint, OUT exact boolean, OUT lag interval)
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_sort = off SET jit = off AS $$
BEGIN
    SELECT sum(events) FILTER (WHERE kind NOT IN ('scheduled', 'review')), sum(events) FILTER (WHERE kind = 'due'),
           sum(events) FILTER (WHERE kind = 'scheduled'), sum(events) FILTER (WHERE kind = 'retry'),
           sum(events) FILTER (WHERE kind = 'follower'), sum(events) FILTER (WHERE kind = 'held'),
           sum(events) FILTER (WHERE kind = 'review'), bool_and(c.exact)
    INTO due, pending, scheduled, retrying, behind_key, held, review, exact
    FROM (SELECT 'due' AS kind, * FROM outbox.census('outbox.delivery', 'true', 'id')
          UNION ALL SELECT 'scheduled', * FROM outbox.census('outbox.scheduled', 'true', 'id')
          UNION ALL SELECT 'review', * FROM outbox.census('inbox.review', 'discarded_at IS NULL', 'id')
          UNION ALL SELECT * FROM unnest('{retry, follower, held, review}'::text[]) kind,
                                  outbox.census('outbox.aside', format('kind BETWEEN %1$L AND %1$L', kind), 'kind, id')) c;

    -- The wait of an event that is being retried is its backoff, not the relay's lag.
    lag := now() - least(now(), (SELECT min(greatest(d.enqueued_at, d.deliver_at))
                                 FROM (SELECT * FROM outbox.delivery ORDER BY id LIMIT 1000) d
                                 WHERE d.attempts = 0 AND isfinite(d.enqueued_at)),
                         (SELECT min(a.due_at) FROM outbox.aside a), (SELECT min(s.deliver_at) FROM outbox.scheduled s));
END
$$;

COMMENT ON FUNCTION outbox.totals IS
    'How many events are where, quickly. Above 20,000 of a kind they are estimates, and exact is false. '
    'lag is how long the oldest event that could be published has been due.';
