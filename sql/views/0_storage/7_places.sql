-- The four places that an event can be in. Each view has some columns of its own, and then those of every event.
--
-- defines VIEW outbox.event
-- defines VIEW outbox.waiting
-- defines VIEW outbox.review
-- defines VIEW outbox.history
DO $$
BEGIN
    EXECUTE format($views$
        CREATE OR REPLACE VIEW outbox.event AS SELECT %1$s FROM outbox.unsettled WHERE kind = 'due';

        CREATE OR REPLACE VIEW outbox.waiting AS
        SELECT kind, due_at, hold_id, %1$s FROM outbox.unsettled WHERE kind NOT IN ('due', 'review');

        CREATE OR REPLACE VIEW outbox.review AS
        SELECT review_since, source, cause, last_error, %1$s FROM outbox.unsettled WHERE kind = 'review'
        UNION ALL
        SELECT own_at, 'inbox', failures -> -1 ->> 'cause', failures -> -1 ->> 'reason', %1$s
        FROM outbox.elsewhere AS e (kind, own_at, own_by, attempts, excused_attempts, failures, destination)
        WHERE kind = 'review' AND destination IS NULL;

        CREATE OR REPLACE VIEW outbox.history AS SELECT settled_at, outcome, settled_by, %1$s, is_copy FROM outbox.settled
        $views$,
        'id, enqueued_at, deliver_at, expires_at, size, attempts, excused_attempts, priority, message_id, exchange,
         routing_key, ordering_key, type, content_type, content_encoding, correlation_id, reply_to,
         headers::jsonb AS headers, failures, payload, payload_bytes, properties, destination');
END
$$;

COMMENT ON VIEW outbox.event IS 'Events to publish now. Add one with outbox.enqueue, INSERT or COPY.';
COMMENT ON VIEW outbox.waiting IS 'Events that cannot be published yet: scheduled, retry, follower or held.';
COMMENT ON VIEW outbox.review IS
    'Events that used up their attempts or cannot succeed. Each blocks its key until an operator decides.';
COMMENT ON VIEW outbox.history IS 'Events that were published, expired or discarded, kept for history.keep.';
COMMENT ON COLUMN outbox.history.payload IS 'With payload_bytes also NULL, the row is a tombstone left by outbox.erase.';
COMMENT ON COLUMN outbox.history.is_copy IS 'It repeats an earlier event: it is a replay, or a dead letter.';
