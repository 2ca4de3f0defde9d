-- The join is stated twice, so that the planner can start from a time, by the ids, or from a message, by its block.
-- That is outbox.block_of, spelt out so that readers need no right to call it.
CREATE OR REPLACE VIEW outbox.settled AS
SELECT r.outcome, r.settled_at, r.settled_by, r.attempts, r.excused_attempts, r.failures, r.destination, m.*
FROM outbox.receipt r CROSS JOIN unnest(r.ids) AS listed (id)
JOIN outbox.message m ON m.id = listed.id AND m.id >> 6 = r.block
    AND m.enqueued_at BETWEEN r.enqueued_from AND r.enqueued_to
UNION ALL
SELECT * FROM outbox.elsewhere WHERE own_state <> 'review';

COMMENT ON VIEW outbox.settled IS 'Internal: every outcome, with its message.';
