-- Runs for each new delivery as its transaction commits. Deferred, so that a long transaction holds the
-- bell's lock only for the moment of its commit.
--
-- It is outbox.ring, spelt out: changing the role and the search path to call that would double its cost.
CREATE OR REPLACE FUNCTION outbox.commit_event() RETURNS trigger
LANGUAGE plpgsql AS $$
BEGIN
    IF NOT pg_catalog.pg_try_advisory_xact_lock_shared(pg_catalog.hashtextextended('outbox-relay bell', 0)) THEN
        NOTIFY outbox_relay;
    END IF;
    -- An asynchronous commit is visible before it is on disk. The broker must not get an event that a
    -- database crash could still erase.
    IF pg_catalog.texteq(pg_catalog.current_setting('synchronous_commit'), 'off') THEN
        SET LOCAL synchronous_commit = local;
    END IF;
    RETURN NULL;
END
$$;
