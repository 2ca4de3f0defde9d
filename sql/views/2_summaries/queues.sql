CREATE OR REPLACE VIEW outbox.queues AS
SELECT d.name, d.present, d.depth, d.consumers, d.warn_depth, d.hold_depth,
       EXISTS (SELECT FROM outbox.hold h WHERE h.reason = 'full' AND NOT h.lifted AND h.note = d.name) AS held,
       d.seen_at
FROM outbox.queue_depth d;

COMMENT ON VIEW outbox.queues IS 'The queues in the relay''s settings, as the leader saw them within the last second.';
COMMENT ON COLUMN outbox.queues.depth IS
    'Messages ready, or NULL if the queue did not answer. Those with a consumer, unacknowledged, are not counted.';
COMMENT ON COLUMN outbox.queues.held IS 'Events for it stay in the outbox, because it has reached hold_depth.';
