CREATE OR REPLACE FUNCTION inbox.complete(id bigint, attempt integer) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off AS $$
DECLARE
    of_queue text;
    of_key   text;
BEGIN
    DELETE FROM inbox.pending p WHERE p.id = complete.id AND p.attempts = attempt AND p.state = 'taken'
    RETURNING p.queue, p.ordering_key INTO of_queue, of_key;

    -- An error, so that the business change cannot commit a second time.
    IF NOT FOUND THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('inbox: message %s is no longer leased to attempt %s', id, attempt),
            HINT = 'Roll back. Another worker has it, or has completed it.';
    ELSIF of_key IS NULL THEN
        RETURN;
    END IF;

    UPDATE inbox.pending p SET state = 'ready', due_at = now()
    WHERE p.ctid = (SELECT n.row_version FROM inbox.next_in_line(of_queue, of_key, complete.id) n)
      AND p.state = 'blocked';
    IF NOT FOUND THEN
        -- The next may have arrived unseen; see inbox.heed_reminders.
        INSERT INTO inbox.reminder (queue, ordering_keys) VALUES (of_queue, ARRAY[of_key]);
    END IF;
END
$$;

COMMENT ON FUNCTION inbox.complete
    IS 'Marks a message done. Call it in the transaction that makes the business change.';
