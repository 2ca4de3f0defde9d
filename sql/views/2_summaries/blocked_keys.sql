CREATE OR REPLACE VIEW outbox.blocked_keys AS
SELECT a.ordering_key, line.events AS blocked_events, line.head_id AS id,
       coalesce(a.message_id, (SELECT m.message_id FROM outbox.message m
                               WHERE m.id = a.id AND m.enqueued_at = a.enqueued_at)) AS message_id,
       CASE a.kind WHEN 'retry' THEN 'retrying' ELSE 'review' END AS state,
       (a.failures -> 0 ->> 'at')::timestamptz AS blocked_since,
       coalesce(a.last_error, a.failures -> -1 ->> 'reason') AS last_error, a.destination
FROM (SELECT head_id, sum(events)::bigint AS events
      FROM (SELECT head.id AS head_id, count(*) AS events
            FROM outbox.delivery d JOIN outbox.line_head head USING (ordering_key) WHERE d.id > head.id GROUP BY 1
            UNION ALL
            SELECT head.id, count(*)
            FROM outbox.aside a JOIN outbox.line_head head USING (ordering_key)
            WHERE a.id > head.id AND a.kind IN ('follower', 'held') GROUP BY 1) counted
      GROUP BY 1) line
JOIN outbox.aside a ON a.id = line.head_id
UNION ALL
SELECT ordering_key, blocked_events, id, message_id, state, blocked_since, last_error, NULL FROM inbox.blocked_keys;

COMMENT ON VIEW outbox.blocked_keys IS
    'Each ordering key with events that wait behind a failed one. id, message_id and state are the failed event''s.';
