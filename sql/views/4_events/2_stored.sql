-- Like outbox.standing, it is made of plain parts. The stamp tells apart messages that have the same id.
CREATE OR REPLACE VIEW outbox.stored AS
SELECT enqueued_at AS stamp, * FROM outbox.message
UNION ALL
SELECT settled_at, id, enqueued_at, deliver_at, expires_at, size, priority, 8::smallint,
       -- Version 1 noted a replay only in the audit log.
       properties IS NOT NULL OR (SELECT true FROM outbox.audit a
                                  WHERE a.message_id = h.message_id AND a.action = 'replay' AND a.event_id < h.id
                                    AND a.at <= h.enqueued_at LIMIT 1) IS NOT NULL,
       message_id, exchange, routing_key, ordering_key, type, content_type, content_encoding, correlation_id, reply_to,
       headers::json, payload, payload_bytes, properties
FROM outbox.history_v1 h
UNION ALL
SELECT '-infinity', id, (SELECT received_at FROM inbox.message WHERE id = r.message), NULL, NULL,
       (SELECT coalesce(octet_length(payload), 0) FROM inbox.message WHERE id = r.message),
       (SELECT priority FROM inbox.message WHERE id = r.message), 8::smallint, false, name,
       (SELECT exchange COLLATE "C" FROM inbox.message WHERE id = r.message),
       (SELECT routing_key COLLATE "C" FROM inbox.message WHERE id = r.message),
       (SELECT ordering_key FROM inbox.message WHERE id = r.message),
       (SELECT type FROM inbox.message WHERE id = r.message),
       (SELECT content_type FROM inbox.message WHERE id = r.message),
       (SELECT content_encoding FROM inbox.message WHERE id = r.message),
       (SELECT correlation_id FROM inbox.message WHERE id = r.message),
       (SELECT reply_to FROM inbox.message WHERE id = r.message),
       (SELECT headers::json FROM inbox.message WHERE id = r.message), NULL,
       (SELECT payload FROM inbox.message WHERE id = r.message), NULL
FROM inbox.review r;

COMMENT ON VIEW outbox.stored IS
    'Internal: every message that an operator can see. Some are in old history, and some in the inbox.';
