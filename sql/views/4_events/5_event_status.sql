CREATE OR REPLACE VIEW outbox.event_status AS
SELECT e.message_id,
       CASE WHEN e.kind = 'retry' THEN 'retrying'
            WHEN e.kind NOT IN ('due', 'follower', 'held') THEN e.kind
            WHEN e.is_blocked THEN 'blocked'
            WHEN e.attempts > 0 THEN 'retrying'
            ELSE 'pending'
       END AS state,
       e.attempts, e.failures -> -1 ->> 'reason' AS last_error,
       e.id, e.exchange, e.routing_key, e.ordering_key, e.enqueued_at,
       CASE WHEN e.kind IN ('scheduled', 'retry') THEN e.due_at END AS next_attempt_at,
       e.settled_at, e.destination
FROM outbox.known e;

COMMENT ON VIEW outbox.event_status IS
    'The state of every event still known. Look events up by message_id or ordering_key.';
COMMENT ON COLUMN outbox.event_status.state IS
    'pending, scheduled, retrying, blocked, review, published, expired or discarded';
