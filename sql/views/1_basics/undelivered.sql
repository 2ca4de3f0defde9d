CREATE OR REPLACE VIEW outbox.undelivered AS
SELECT *, 'due' AS kind, NULL::timestamptz AS due_at, NULL::bigint AS hold_id, NULL::timestamptz AS review_since,
       NULL::text AS message_id, NULL::text AS source, NULL::text AS cause, NULL::text AS last_error
FROM outbox.delivery
UNION ALL
SELECT *, 'scheduled', deliver_at, NULL, NULL, NULL, NULL, NULL, NULL FROM outbox.scheduled
UNION ALL
SELECT * FROM outbox.aside;

COMMENT ON VIEW outbox.undelivered IS 'Internal: every delivery that has no outcome yet, without its message.';
