CREATE OR REPLACE VIEW outbox.blocked_keys AS
SELECT line.ordering_key, line.events AS blocked_events, line.head_id AS id,
       coalesce(r.message_id, w.message_id) AS message_id,
       CASE WHEN r.id IS NULL THEN 'retrying' ELSE 'review' END AS state,
       (coalesce(r.failures, w.failures) -> 0 ->> 'at')::timestamptz AS blocked_since,
       coalesce(r.last_error, w.failures -> -1 ->> 'reason') AS last_error
FROM (SELECT head.ordering_key, head.id AS head_id, count(*) AS events
      FROM outbox.line_head head
      JOIN (SELECT ordering_key, id FROM outbox.event
            UNION ALL SELECT ordering_key, id FROM outbox.waiting WHERE kind IN ('follower', 'held')) e
        ON e.ordering_key = head.ordering_key AND e.id > head.id
      GROUP BY 1, 2) line
LEFT JOIN outbox.review r ON r.id = line.head_id
LEFT JOIN outbox.waiting w ON w.id = line.head_id;

COMMENT ON VIEW outbox.blocked_keys IS
    'Each ordering key with events that wait behind a failed one. id, message_id and state are the failed event''s.';
