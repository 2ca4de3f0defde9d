CREATE OR REPLACE VIEW inbox.blocked_keys AS
SELECT head.queue, head.ordering_key, behind.blocked AS blocked_events, r.id,
       coalesce((SELECT m.message_id FROM inbox.message m WHERE m.id = head.id), 'inbox-' || head.id) AS message_id,
       head.state, (head.failures -> 0 ->> 'at')::timestamptz AS blocked_since,
       head.failures -> -1 ->> 'reason' AS last_error
FROM (SELECT min(id) AS head_id, count(*) FILTER (WHERE state = 'blocked') AS blocked
      FROM inbox.pending WHERE line IS NOT NULL AND state IN ('blocked', 'retrying', 'review')
      GROUP BY line) behind
JOIN inbox.pending head ON head.id = behind.head_id
LEFT JOIN inbox.review r ON r.message = head.id
WHERE behind.blocked > 0 AND head.state IN ('retrying', 'review');

COMMENT ON VIEW inbox.blocked_keys IS
    'Each ordering key with messages that wait behind a failed one. id, message_id and state are the failed one''s.';
