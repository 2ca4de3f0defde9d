CREATE OR REPLACE VIEW outbox.in_review AS
SELECT id, message_id, source, cause, exchange, routing_key, ordering_key, attempts, size, enqueued_at, review_since,
       last_error
FROM (SELECT kind, id, message_id, source, cause, exchange, routing_key, ordering_key, attempts, size, enqueued_at,
             review_since, last_error
      FROM outbox.aside
      UNION ALL
      SELECT 'review', r.id, coalesce(m.message_id, 'inbox-' || m.id), 'inbox', r.failures -> -1 ->> 'cause',
             m.exchange, m.routing_key, m.ordering_key, r.attempts, octet_length(m.payload), m.received_at, r.since,
             r.failures -> -1 ->> 'reason'
      FROM inbox.review r JOIN inbox.message m ON m.id = r.message WHERE r.discarded_at IS NULL) aside
WHERE kind = 'review';

COMMENT ON VIEW outbox.in_review IS 'Internal: outbox.review without the messages, which makes it quick.';
