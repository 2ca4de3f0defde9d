CREATE OR REPLACE VIEW outbox.backlog AS
SELECT b.exchange, b.routing_key, b.state, b.events, b.bytes,
       CASE WHEN b.due_since <= now() AND isfinite(b.due_since) THEN now() - b.due_since END AS oldest_due_age,
       (SELECT min(h.reason) FROM outbox.hold h
        WHERE NOT h.lifted AND coalesce(h.exchange = b.exchange, true)
          AND coalesce(h.routing_key = b.routing_key, true)
          AND coalesce('.' || b.routing_key ~ h.key_regex, true)) AS hold,
       b.destination
FROM (SELECT e.destination, e.exchange, e.routing_key,
             CASE WHEN e.kind IN ('scheduled', 'review') THEN e.kind
                  WHEN e.kind = 'retry' THEN 'retrying'
                  WHEN head.id < e.id THEN 'blocked'
                  WHEN e.attempts > 0 THEN 'retrying'
                  ELSE 'pending'
             END AS state,
             count(*) AS events, sum(e.size) AS bytes, min(greatest(e.enqueued_at, e.deliver_at)) AS due_since
      FROM outbox.undelivered e LEFT JOIN outbox.line_head head USING (ordering_key)
      GROUP BY 1, 2, 3, 4) b;

COMMENT ON VIEW outbox.backlog IS 'Undelivered events, counted exactly, by route and state.';
COMMENT ON COLUMN outbox.backlog.oldest_due_age IS
    'How long the oldest event has been due. NULL while all are in the future, which is not lag.';
COMMENT ON COLUMN outbox.backlog.hold IS 'paused, stalled or full, if the route is on hold.';
