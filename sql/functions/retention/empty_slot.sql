-- Truncates a slot that has been cleared, and returns whether it got any further with that.
--
-- TRUNCATE ignores snapshots, and pg_dump takes its snapshot before its locks. So it waits for each transaction that
-- may still see a need for these messages. Those on a standby cannot be seen from here, and get the grace.
CREATE OR REPLACE FUNCTION outbox.empty_slot(s outbox.slot, grace interval) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    target regclass := concat('outbox.message_', s.number);
    first  bigint;
    last   bigint;
BEGIN
    PERFORM 'PRAGMA:disable:security_warnings'; -- a regclass quotes itself
    IF s.readers IS NULL THEN
        UPDATE outbox.slot
        SET readers = ARRAY(SELECT DISTINCT l.virtualtransaction FROM pg_stat_activity a JOIN pg_locks l USING (pid)
                            WHERE a.datname = current_database() AND a.backend_xmin IS NOT NULL
                              AND a.usesysid IS NOT NULL AND pid <> pg_backend_pid())
        WHERE number = s.number;
        RETURN true;
    ELSIF s.cleared_at > now() - grace OR EXISTS (SELECT FROM pg_locks WHERE virtualtransaction = ANY (s.readers)) THEN
        RETURN false;
    END IF;

    -- A transaction that began while the slot was current may have committed since it was cleared. This lock shows
    -- that none is left, and lets readers by while we look.
    EXECUTE format('LOCK %s IN SHARE MODE NOWAIT', target);
    SELECT min(id), max(id) INTO first, last FROM outbox.message WHERE slot = s.number;
    IF EXISTS (SELECT FROM outbox.ids_in_use(first, last) used
               WHERE (SELECT true FROM outbox.message m WHERE m.slot = s.number AND m.id = used)) THEN
        UPDATE outbox.slot SET carried_through = NULL, cleared_at = NULL, readers = NULL WHERE number = s.number;
    ELSIF outbox.truncate_if_free(target) THEN
        DELETE FROM outbox.slot WHERE number = s.number;
    ELSE
        RETURN false;
    END IF;
    RETURN true;
EXCEPTION WHEN lock_not_available THEN
    RETURN false;
END
$$;
