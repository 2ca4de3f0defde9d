-- Asks writers to notify from now on; see outbox.ring. Fails while a silent writer is still committing,
-- and while some listener lets the notification queue fill up, which would end in failed commits.
CREATE OR REPLACE FUNCTION outbox.arm_bell() RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN CASE WHEN pg_notification_queue_usage() < 0.01 THEN pg_try_advisory_lock(outbox.lock_id('bell'))
                ELSE false END;
END
$$;
