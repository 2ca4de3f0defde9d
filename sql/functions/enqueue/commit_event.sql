-- Runs for each new delivery as its transaction commits. Deferred, so that a long transaction holds the
-- bell's lock only for the moment of its commit.
CREATE OR REPLACE FUNCTION outbox.commit_event() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    -- An asynchronous commit is visible before it is on disk. The broker must not get an event that a
    -- database crash could still erase.
    IF outbox.ring() IS NOT NULL AND current_setting('synchronous_commit') = 'off' THEN
        SET LOCAL synchronous_commit = local;
    END IF;
    RETURN NULL;
END
$$;
