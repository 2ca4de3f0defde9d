-- No part has a join or a condition, which lets the planner take a query's order and join keys into each of them.
-- The last four columns lead to the messages; see outbox.known.
CREATE OR REPLACE VIEW outbox.standing AS
SELECT *, NULL::timestamptz AS settled_at, NULL::text AS settled_by, false AS is_settled,
       -- The same look-up as outbox.first_in_line, but with the rights of the view's owner.
       (SELECT a.id < u.id AND a.kind IN ('retry', 'review') FROM outbox.aside a
        WHERE a.ordering_key BETWEEN u.ordering_key AND u.ordering_key
        ORDER BY a.ordering_key, a.id LIMIT 1) AS is_blocked,
       id AS key, ARRAY[id] AS ids, enqueued_at AS stamp_from, enqueued_at AS stamp_to
FROM outbox.undelivered u
UNION ALL
SELECT NULL, NULL, NULL, NULL, NULL, attempts, excused_attempts, NULL, destination, NULL, NULL, NULL, failures,
       outcome, NULL, NULL, NULL, NULL, NULL, NULL, NULL, settled_at, settled_by, true, false,
       block, ids, enqueued_from, enqueued_to
FROM outbox.receipt
UNION ALL
SELECT NULL, NULL, NULL, NULL, NULL, attempts, excused_attempts, NULL, 'default', NULL, NULL, NULL, failures,
       outcome, NULL, NULL, NULL, NULL, NULL, NULL, NULL, settled_at, settled_by, true, false,
       id, ARRAY[id], settled_at, settled_at
FROM outbox.history_v1
UNION ALL
SELECT id, (SELECT received_at FROM inbox.message WHERE id = r.message), NULL, NULL,
       (SELECT octet_length(payload) FROM inbox.message WHERE id = r.message), attempts, 0, 8::smallint, NULL,
       (SELECT exchange COLLATE "C" FROM inbox.message WHERE id = r.message),
       (SELECT routing_key COLLATE "C" FROM inbox.message WHERE id = r.message),
       (SELECT ordering_key FROM inbox.message WHERE id = r.message), failures,
       CASE WHEN discarded_at IS NULL THEN 'review' ELSE 'discarded' END, NULL, NULL, since, name, 'inbox',
       failures -> -1 ->> 'cause', failures -> -1 ->> 'reason', discarded_at, discarded_by, discarded_at IS NOT NULL,
       false, id, ARRAY[id], '-infinity', '-infinity'
FROM inbox.review r;

COMMENT ON VIEW outbox.standing IS 'Internal: where each event stands, without its message. A receipt is one row.';
