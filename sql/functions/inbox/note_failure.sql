-- Records a failed attempt on a locked row, and returns whether the message goes on. If not, it enters review, and
-- stays first in its line.
CREATE OR REPLACE FUNCTION inbox.note_failure(p inbox.pending, cause text, reason text, give_up boolean) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    so_far jsonb := coalesce(p.failures, '[]') || jsonb_build_object(
        'at', clock_timestamp(), 'cause', cause, 'reason', reason, 'source', 'inbox', 'queue', p.queue);
BEGIN
    UPDATE inbox.pending t
    SET failures = so_far, crashes = t.crashes + (cause = 'crashed' AND t.alone)::integer,
        excused = t.excused + (cause = 'crashed')::integer,
        state = CASE WHEN give_up THEN 'review' ELSE t.state END, due_at = CASE WHEN NOT give_up THEN t.due_at END
    WHERE t.id = p.id;

    IF give_up THEN
        INSERT INTO inbox.review (id, message, since, attempts, failures, name)
        SELECT outbox.next_id(), p.id, now(), p.attempts, so_far, inbox.name_of(m.id, m.message_id)
        FROM inbox.message m WHERE m.id = p.id;
    END IF;
    RETURN NOT give_up;
END
$$;
