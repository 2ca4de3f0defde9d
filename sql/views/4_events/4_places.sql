-- The four places that an event can be in. Each view has some columns of its own, and then those of every event.
--
-- A delivery has the columns that most queries want. DISTINCT ON lets the planner leave the message out of those.
--
-- defines VIEW outbox.event
-- defines VIEW outbox.waiting
-- defines VIEW outbox.review
-- defines VIEW outbox.history
DO $$
DECLARE
    columns constant text :=
        's.id, s.enqueued_at, s.deliver_at, s.expires_at, s.size, s.attempts, s.excused_attempts, m.priority,
         m.message_id, s.exchange, s.routing_key, s.ordering_key, m.type, m.content_type, m.content_encoding,
         m.correlation_id, m.reply_to, m.headers::jsonb AS headers, s.failures, m.payload, m.payload_bytes,
         m.properties, s.destination';
    unsettled constant text :=
        'outbox.standing s
         LEFT JOIN LATERAL (SELECT DISTINCT ON (id) * FROM outbox.stored
                            WHERE id = s.id AND stamp = s.stamp_from AND slot IN (s.slot, 8)) m ON m.id = s.id
         WHERE NOT s.is_settled';
BEGIN
    EXECUTE format($views$
        CREATE OR REPLACE VIEW outbox.event AS SELECT %1$s FROM %2$s AND s.kind = 'due';

        CREATE OR REPLACE VIEW outbox.waiting AS
        SELECT s.kind, s.due_at, s.hold_id, %1$s FROM %2$s AND s.kind IN ('scheduled', 'retry', 'follower', 'held');

        CREATE OR REPLACE VIEW outbox.review AS
        SELECT s.review_since, s.source, s.cause, s.last_error, %3$s FROM %2$s AND s.kind = 'review';

        CREATE OR REPLACE VIEW outbox.history AS
        SELECT s.settled_at, s.kind AS outcome, s.settled_by, %4$s, s.is_copy FROM outbox.known s WHERE s.is_settled
        $views$, columns, unsettled, replace(columns, 'm.message_id', 's.message_id'), replace(columns, 'm.', 's.'));
END
$$;

COMMENT ON VIEW outbox.event IS 'Events to publish now. Add one with outbox.enqueue, INSERT or COPY.';
COMMENT ON VIEW outbox.waiting IS 'Events that cannot be published yet: scheduled, retry, follower or held.';
COMMENT ON VIEW outbox.review IS
    'Events that used up their attempts or cannot succeed. Each blocks its key until an operator decides.';
COMMENT ON VIEW outbox.history IS 'Events that were published, expired or discarded, kept for history.keep.';
COMMENT ON COLUMN outbox.history.payload IS 'With payload_bytes also NULL, the row is a tombstone left by outbox.erase.';
COMMENT ON COLUMN outbox.history.is_copy IS 'It repeats an earlier event: it is a replay, or a dead letter.';
