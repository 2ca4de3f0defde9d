CREATE OR REPLACE VIEW outbox.event_status AS
SELECT e.message_id,
       CASE WHEN e.place IN ('scheduled', 'review', 'published', 'expired', 'discarded') THEN e.place
            WHEN e.place = 'retry' THEN 'retrying'
            WHEN e.deliver_at > now() THEN 'scheduled'
            -- The same look-ups as outbox.first_in_line, but with the rights of the view's owner.
            WHEN (SELECT r.id < e.id FROM outbox.review r
                  WHERE r.ordering_key BETWEEN e.ordering_key AND e.ordering_key
                  ORDER BY r.ordering_key, r.id LIMIT 1)
              OR (SELECT w.id < e.id AND w.kind = 'retry' FROM outbox.waiting w
                  WHERE w.ordering_key BETWEEN e.ordering_key AND e.ordering_key AND w.kind <> 'scheduled'
                  ORDER BY w.ordering_key, w.id LIMIT 1) THEN 'blocked'
            WHEN e.attempts > 0 THEN 'retrying'
            ELSE 'pending'
       END AS state,
       e.attempts, e.failures -> -1 ->> 'reason' AS last_error,
       e.id, e.exchange, e.routing_key, e.ordering_key, e.enqueued_at,
       CASE WHEN e.place IN ('scheduled', 'retry') THEN e.at END AS next_attempt_at,
       CASE WHEN e.place IN ('published', 'expired', 'discarded') THEN e.at END AS settled_at
FROM (SELECT 'event' AS place, NULL::timestamptz AS at, id, message_id, exchange, routing_key, ordering_key,
             enqueued_at, deliver_at, attempts, failures FROM outbox.event
      UNION ALL
      SELECT kind, due_at, id, message_id, exchange, routing_key, ordering_key,
             enqueued_at, deliver_at, attempts, failures FROM outbox.waiting
      UNION ALL
      SELECT 'review', review_since, id, message_id, exchange, routing_key, ordering_key,
             enqueued_at, deliver_at, attempts, failures FROM outbox.review
      UNION ALL
      SELECT outcome, settled_at, id, message_id, exchange, routing_key, ordering_key,
             enqueued_at, deliver_at, attempts, failures FROM outbox.history) e;

COMMENT ON VIEW outbox.event_status IS 'The state of every event still known. Look events up by message_id.';
COMMENT ON COLUMN outbox.event_status.state IS
    'pending, scheduled, retrying, blocked, review, published, expired or discarded';
