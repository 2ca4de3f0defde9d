CREATE OR REPLACE VIEW inbox.backlog AS
SELECT queue, state, count(*) AS messages, now() - min(due_at) FILTER (WHERE due_at <= now()) AS oldest_due_age
FROM inbox.pending GROUP BY queue, state;

COMMENT ON VIEW inbox.backlog IS 'The messages that no worker has completed yet, by queue and state.';
