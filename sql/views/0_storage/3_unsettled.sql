CREATE OR REPLACE VIEW outbox.unsettled AS
SELECT u.kind, u.due_at, u.hold_id, u.review_since, u.source, u.cause, u.last_error, u.attempts, u.excused_attempts,
       u.failures, u.destination, m.*
FROM outbox.undelivered u JOIN outbox.message m USING (id, enqueued_at);

COMMENT ON VIEW outbox.unsettled IS 'Internal: every delivery that has no outcome yet, with its message.';
