CREATE OR REPLACE VIEW outbox.backlog AS
SELECT b.exchange, b.routing_key, b.state, b.events, b.bytes,
       CASE WHEN b.due_since <= now() AND isfinite(b.due_since) THEN now() - b.due_since END AS oldest_due_age,
       (SELECT min(h.reason) FROM outbox.hold h
        WHERE NOT h.lifted AND coalesce(h.exchange = b.exchange, true)
          AND coalesce(h.routing_key = b.routing_key, true)
          AND coalesce('.' || b.routing_key ~ h.key_regex, true)) AS hold,
       b.destination
FROM (SELECT destination, exchange, routing_key,
             CASE WHEN kind IN ('scheduled', 'review') THEN kind
                  WHEN kind = 'retry' THEN 'retrying'
                  WHEN is_blocked THEN 'blocked'
                  WHEN has_failed THEN 'retrying'
                  ELSE 'pending'
             END AS state,
             sum(events)::bigint AS events, sum(bytes)::bigint AS bytes, min(due_since) AS due_since
      -- Each table is counted by itself, since the planner has no statistics of their union.
      FROM (SELECT destination, exchange, routing_key, 'due' AS kind, head.id < d.id AS is_blocked,
                   attempts > 0 AS has_failed, count(*) AS events, sum(size) AS bytes,
                   min(greatest(enqueued_at, deliver_at)) AS due_since
            FROM outbox.delivery d LEFT JOIN outbox.line_head head USING (ordering_key) GROUP BY 1, 2, 3, 5, 6
            UNION ALL
            SELECT destination, exchange, routing_key, kind, head.id < a.id, attempts > 0, count(*), sum(size),
                   min(greatest(enqueued_at, deliver_at))
            FROM outbox.aside a LEFT JOIN outbox.line_head head USING (ordering_key) GROUP BY 1, 2, 3, 4, 5, 6
            UNION ALL
            SELECT destination, exchange, routing_key, 'scheduled', NULL, NULL, count(*), sum(size), min(deliver_at)
            FROM outbox.scheduled GROUP BY 1, 2, 3) counted
      GROUP BY 1, 2, 3, 4) b;

COMMENT ON VIEW outbox.backlog IS 'Undelivered events, counted exactly, by route and state.';
COMMENT ON COLUMN outbox.backlog.oldest_due_age IS
    'How long the oldest event has been due. NULL while all are in the future, which is not lag.';
COMMENT ON COLUMN outbox.backlog.hold IS 'paused, stalled or full, if the route is on hold.';
