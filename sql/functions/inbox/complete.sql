CREATE OR REPLACE FUNCTION inbox.complete(id bigint, attempt integer) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off AS $$
DECLARE
    of_queue text;
    of_line  bigint;
    follower bigint;
    its_row  tid;
BEGIN
    DELETE FROM inbox.pending p WHERE p.id = complete.id AND p.attempts = attempt AND p.state = 'taken'
    RETURNING p.queue, p.line, p.next_id, p.next_row INTO of_queue, of_line, follower, its_row;

    -- An error, so that the business change cannot commit a second time.
    IF NOT FOUND THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('inbox: message %s is no longer leased to attempt %s', id, attempt),
            HINT = 'Roll back. Another worker has it, or has completed it.';
    END IF;

    IF follower IS NOT NULL THEN
        UPDATE inbox.pending p SET state = 'ready', due_at = now()
        WHERE p.ctid = its_row AND p.id = follower AND p.state = 'blocked';
        IF FOUND THEN
            RETURN;
        END IF;
    END IF;
    IF of_line IS NOT NULL THEN
        -- Another may have arrived since this one was taken; see inbox.heed_reminders.
        INSERT INTO inbox.reminder (queue, lines) VALUES (of_queue, ARRAY[of_line]);
    END IF;
END
$$;

COMMENT ON FUNCTION inbox.complete
    IS 'Marks a message done. Call it in the transaction that makes the business change.';
