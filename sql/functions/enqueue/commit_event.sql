-- Runs for each new event as its transaction commits. Deferred, so that a long transaction holds the
-- bell's lock only for the moment of its commit.
CREATE OR REPLACE FUNCTION outbox.commit_event() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    -- Assigning is several times cheaper than PERFORM.
    ignored text;
BEGIN
    IF NEW.deliver_at > now() THEN
        PERFORM outbox.schedule(NEW.id);
    END IF;

    -- An asynchronous commit is visible before it is on disk. The broker must not get an event that a
    -- database crash could still erase.
    IF current_setting('synchronous_commit') = 'off' THEN
        ignored := set_config('synchronous_commit', 'local', true);
    END IF;

    ignored := outbox.ring();
    RETURN NULL;
END
$$;
