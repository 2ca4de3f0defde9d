CREATE OR REPLACE VIEW outbox.event_status AS
SELECT e.message_id,
       CASE WHEN e.kind = 'retry' THEN 'retrying'
            WHEN e.kind NOT IN ('due', 'follower', 'held') THEN e.kind
            -- The same look-up as outbox.first_in_line, but with the rights of the view's owner.
            WHEN (SELECT a.id < e.id AND a.kind IN ('retry', 'review') FROM outbox.aside a
                  WHERE a.ordering_key BETWEEN e.line AND e.line ORDER BY a.ordering_key, a.id LIMIT 1) THEN 'blocked'
            WHEN e.attempts > 0 THEN 'retrying'
            ELSE 'pending'
       END AS state,
       e.attempts, e.failures -> -1 ->> 'reason' AS last_error,
       e.id, e.exchange, e.routing_key, e.ordering_key, e.enqueued_at,
       CASE WHEN e.kind IN ('scheduled', 'retry') THEN e.at END AS next_attempt_at,
       CASE WHEN e.kind IN ('published', 'expired', 'discarded') THEN e.at END AS settled_at,
       e.destination
FROM outbox.known e;

COMMENT ON VIEW outbox.event_status IS
    'The state of every event still known. Look events up by message_id or ordering_key.';
COMMENT ON COLUMN outbox.event_status.state IS
    'pending, scheduled, retrying, blocked, review, published, expired or discarded';
