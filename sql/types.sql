-- inbox.take returns its rows, so it comes before the functions.
CREATE OR REPLACE VIEW inbox.work AS
SELECT m.id, p.attempts AS attempt, m.queue, m.message_id, m.ordering_key, m.exchange, m.routing_key, m.payload,
       m.headers, m.type, m.content_type, m.content_encoding, m.correlation_id, m.reply_to, m.priority, m.user_id,
       m.app_id, m.sent_at, m.received_at, p.state, p.due_at, p.failures -> -1 ->> 'reason' AS last_error
FROM inbox.pending p JOIN inbox.message m USING (id);

COMMENT ON VIEW inbox.work IS 'The messages that no worker has completed yet, as inbox.take returns them.';
