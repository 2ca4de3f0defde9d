-- A message can arrive while the one ahead of it is being completed, and neither transaction sees the other. A lock
-- would make the relay wait for a worker, and would show nothing new to a worker in REPEATABLE READ. So each leaves a
-- reminder: the arrival if it joins a line, the completion if it knows of nobody next. Whoever can see the later of the
-- two can see both transactions, at any isolation level, and makes the message due.
--
-- That holds only once a reminder is committed, so a transaction leaves its own alone.
CREATE OR REPLACE FUNCTION inbox.heed_reminders(of_queue text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    in_doubt bigint[];
BEGIN
    WITH heeded AS (
        DELETE FROM inbox.reminder WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM inbox.reminder
            WHERE queue = of_queue AND left_by IS DISTINCT FROM (SELECT pg_current_xact_id_if_assigned())
            FOR UPDATE SKIP LOCKED))
        RETURNING lines, heads
    )
    SELECT ARRAY(SELECT unnest(lines) FROM heeded
                 EXCEPT
                 SELECT line FROM inbox.pending
                 WHERE ctid = ANY (ARRAY(SELECT unnest(heads) FROM heeded)) AND state <> 'blocked')
    INTO in_doubt;
    IF in_doubt <> '{}' THEN
        PERFORM inbox.advance(of_queue, in_doubt);
    END IF;
END
$$;
