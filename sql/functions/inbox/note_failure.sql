-- Records a failed attempt on a locked row, and returns whether the message goes on. If not, it enters review, and
-- stays first in its line.
CREATE OR REPLACE FUNCTION inbox.note_failure(p inbox.pending, cause text, reason text, give_up boolean) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    so_far jsonb := coalesce(p.failures, '[]') || jsonb_build_object(
        'at', clock_timestamp(), 'cause', cause, 'reason', reason, 'source', 'inbox');
BEGIN
    UPDATE inbox.pending t
    SET failures = so_far, crashes = t.crashes + (cause = 'crashed' AND t.alone)::integer,
        excused = t.excused + (cause = 'crashed')::integer,
        state = CASE WHEN give_up THEN 'review' ELSE t.state END, due_at = CASE WHEN NOT give_up THEN t.due_at END
    WHERE t.id = p.id;

    -- In a copy of the database without its sequences, an id may be in use already.
    WHILE give_up LOOP
        INSERT INTO inbox.review (id, message, since, attempts, failures)
        VALUES (outbox.next_id(), p.id, now(), p.attempts, so_far) ON CONFLICT (id) DO NOTHING;
        EXIT WHEN FOUND;
    END LOOP;
    RETURN NOT give_up;
END
$$;
