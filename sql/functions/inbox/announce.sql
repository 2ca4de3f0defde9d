-- Wakes idle workers. A transaction that has notified cannot be prepared, but only the relay and operators come here.
CREATE OR REPLACE FUNCTION inbox.announce(queue text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    -- A listener that is stuck must not make the queue of notifications fill up, and commits fail.
    IF pg_notification_queue_usage() < 0.01 THEN
        PERFORM pg_notify('inbox', queue);
    END IF;
END
$$;
