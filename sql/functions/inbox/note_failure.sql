-- Records a failed attempt on a locked row, and returns whether the message goes on. If not, a copy enters
-- outbox.review, and the row stays to block its key.
CREATE OR REPLACE FUNCTION inbox.note_failure(p inbox.pending, cause text, reason text, give_up boolean) RETURNS boolean
LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
    record_so_far jsonb := coalesce(p.failures, '[]') || jsonb_build_object(
        'at', clock_timestamp(), 'cause', cause, 'reason', reason, 'source', 'inbox', 'inbox_id', p.id);
BEGIN
    UPDATE inbox.pending t
    SET failures = record_so_far, crashes = t.crashes + (cause = 'crashed' AND t.alone)::integer,
        excused = t.excused + (cause = 'crashed')::integer,
        state = CASE WHEN give_up THEN 'review' ELSE t.state END, due_at = CASE WHEN NOT give_up THEN t.due_at END
    WHERE t.id = p.id;

    -- The prefix keeps the key apart from the outbox's own.
    INSERT
    INTO outbox.review (review_since, source, cause, last_error, id, enqueued_at, size, attempts, excused_attempts,
                               priority, message_id, exchange, routing_key, ordering_key, type, content_type,
                               content_encoding, correlation_id, reply_to, headers, failures, payload_bytes)
    SELECT now(), 'inbox', cause, reason, nextval('outbox.event_id_seq'), m.received_at, octet_length(m.payload),
           p.attempts,
           0, m.priority, coalesce(m.message_id, 'inbox-' || m.id), m.exchange, m.routing_key,
           left('inbox:' || m.queue || ':' || m.ordering_key, 63), m.type, m.content_type, m.content_encoding,
           m.correlation_id, m.reply_to, m.headers, record_so_far, m.payload
    FROM inbox.message m WHERE give_up AND m.id = p.id;
    RETURN NOT give_up;
END
$$;
