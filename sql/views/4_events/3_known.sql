-- The ids are compared twice, so that either side can find the other by an index: a look-up starts from a message,
-- and a range of time from the receipts. "& -64" is outbox.block_of, which readers may have no right to call.
CREATE OR REPLACE VIEW outbox.known AS
SELECT s.kind, s.is_settled, s.due_at, s.settled_at, s.settled_by, s.attempts, s.excused_attempts, s.failures,
       s.destination, s.is_blocked, m.*
FROM outbox.standing s
JOIN outbox.stored m ON m.id = ANY (s.ids) AND s.key = ANY (ARRAY[m.id, m.id & -64])
    AND m.stamp BETWEEN s.stamp_from AND s.stamp_to
-- Always true. See the index on outbox.message's ordering keys.
WHERE m.id >= -9223372036854775807;

COMMENT ON VIEW outbox.known IS 'Internal: every event that is undelivered or in history, with its message.';
