-- own_state is review, or an outcome. After the own_ columns come those of outbox.message.
CREATE OR REPLACE VIEW outbox.elsewhere AS
SELECT outcome AS own_state, settled_at AS own_at, settled_by AS own_by, attempts AS own_attempts,
       excused_attempts AS own_excused, failures AS own_failures, 'default'::text AS own_destination,
       id, enqueued_at, deliver_at, expires_at, size, priority, NULL::smallint AS slot,
       properties IS NOT NULL AS is_copy, message_id, exchange, routing_key, ordering_key, type, content_type,
       content_encoding, correlation_id, reply_to, headers::json, payload, payload_bytes, properties
FROM outbox.history_v1
UNION ALL
SELECT CASE WHEN r.discarded_at IS NULL THEN 'review' ELSE 'discarded' END, coalesce(r.discarded_at, r.since),
       r.discarded_by, r.attempts, 0, r.failures, NULL,
       r.id, m.received_at, NULL, NULL, coalesce(octet_length(m.payload), 0), m.priority, NULL,
       false, coalesce(m.message_id, 'inbox-' || m.id), m.exchange, m.routing_key, m.ordering_key, m.type,
       m.content_type, m.content_encoding, m.correlation_id, m.reply_to, m.headers::json, NULL, m.payload, NULL
FROM inbox.review r JOIN inbox.message m ON m.id = r.message;

COMMENT ON VIEW outbox.elsewhere IS
    'Internal: what operators see that is not in outbox.message. That is old history, and the inbox''s review.';
