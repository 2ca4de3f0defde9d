CREATE OR REPLACE VIEW outbox.event_detail AS
SELECT e.id, e.message_id, e.exchange, e.routing_key, e.ordering_key, e.enqueued_at, e.deliver_at, e.expires_at,
       e.priority, e.type, e.content_type, e.content_encoding, e.correlation_id, e.reply_to, e.headers,
       e.payload::text AS payload, replace(encode(e.payload_bytes, 'base64'), chr(10), '') AS payload_base64,
       e.attempts, coalesce(e.failures, '[]') AS failures,
       (SELECT coalesce(json_agg(json_build_object(
                   'edited_at', o.edited_at, 'exchange', o.exchange, 'routing_key', o.routing_key, 'headers', o.headers,
                   'payload', o.payload::text,
                   'payload_base64', replace(encode(o.payload_bytes, 'base64'), chr(10), '')) ORDER BY o.edit_id), '[]')
        FROM outbox.original o WHERE o.message_id = e.message_id AND o.enqueued_at = e.enqueued_at) AS originals,
       e.place, replace(encode(e.properties, 'base64'), chr(10), '') AS properties_base64, e.destination
FROM (SELECT CASE WHEN kind = 'due' THEN 'event' WHEN kind = 'review' THEN 'review'
                  WHEN is_settled THEN 'history' ELSE 'waiting' END AS place,
             id, message_id, exchange, routing_key, ordering_key, enqueued_at, deliver_at, expires_at, priority, type,
             content_type, content_encoding, correlation_id, reply_to, headers::jsonb, payload, payload_bytes, attempts,
             failures, properties, destination
      FROM outbox.known
      UNION ALL
      SELECT 'inbox', NULL, name, exchange, routing_key, ordering_key, received_at, NULL, NULL, priority, type,
             content_type, content_encoding, correlation_id, reply_to, headers, NULL, payload, NULL, NULL, properties,
             NULL
      -- In two parts, so that a message id is found by its index.
      FROM (SELECT message_id AS name, * FROM inbox.message WHERE message_id IS NOT NULL
            UNION ALL SELECT 'inbox-' || id, * FROM inbox.message WHERE message_id IS NULL) m
      WHERE NOT EXISTS (SELECT FROM inbox.review r WHERE r.message = m.id)) e;

COMMENT ON VIEW outbox.event_detail IS
    'Every event in full, payload included, in a form that JSON can carry without loss. Look events up by message_id '
    'or ordering_key.';
COMMENT ON COLUMN outbox.event_detail.place IS 'event, waiting, review, history, or inbox for a message received.';
