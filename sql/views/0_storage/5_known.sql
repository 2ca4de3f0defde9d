-- It starts from the messages, so that a join on message_id can use their indexes.
CREATE OR REPLACE VIEW outbox.known AS
SELECT coalesce(m.own_state, u.kind, r.outcome) AS kind, coalesce(m.own_at, u.due_at, r.settled_at) AS at,
       coalesce(m.own_attempts, u.attempts, r.attempts) AS attempts,
       coalesce(m.own_failures, u.failures, r.failures) AS failures,
       coalesce(m.own_destination, u.destination, r.destination) AS destination, u.ordering_key AS line, m.*
FROM (SELECT * FROM outbox.elsewhere
      UNION ALL
      SELECT NULL, NULL, NULL, NULL, NULL, NULL, NULL, * FROM outbox.message) m
LEFT JOIN outbox.undelivered u ON u.id = m.id AND u.enqueued_at = m.enqueued_at
LEFT JOIN outbox.receipt r ON r.block = m.id >> 6 AND m.id = ANY (r.ids)
    AND m.enqueued_at BETWEEN r.enqueued_from AND r.enqueued_to
WHERE coalesce(m.own_state, u.kind, r.outcome) IS NOT NULL;

COMMENT ON VIEW outbox.known IS 'Internal: every event that is undelivered or in history, with its message.';
