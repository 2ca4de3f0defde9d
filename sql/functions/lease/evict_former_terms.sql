-- Terminates the backends of former leaders that are in mid-write or asleep on the bell, and returns
-- whether none was left. It runs as the caller, because a role may signal its own backends.
CREATE OR REPLACE FUNCTION outbox.evict_former_terms() RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    holder integer;
BEGIN
    FOR holder IN
        SELECT l.pid FROM pg_locks l
        WHERE l.locktype = 'advisory' AND l.objsubid = 1 AND l.granted
          AND l.database = (SELECT oid FROM pg_database WHERE datname = current_database())
          AND ((l.classid::bigint << 32) | l.objid::bigint, l.mode)
              IN ((outbox.lock_id('term'), 'ShareLock'), (outbox.lock_id('bell'), 'ExclusiveLock'))
    LOOP
        BEGIN
            PERFORM pg_terminate_backend(holder);
        EXCEPTION WHEN insufficient_privilege THEN
            NULL; -- Another role's backend ends by its own timeouts.
        END;
    END LOOP;
    RETURN NOT FOUND;
END
$$;
