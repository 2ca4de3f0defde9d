-- Readers would queue up behind a wait for the lock, so it only tries, in the hope of a gap between two of them.
CREATE OR REPLACE FUNCTION outbox.truncate_if_free(target regclass) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM 'PRAGMA:disable:security_warnings'; -- a regclass quotes itself
    FOR try IN 1..20 LOOP
        BEGIN
            EXECUTE format('LOCK %1$s NOWAIT; TRUNCATE %1$s', target);
            RETURN true;
        EXCEPTION WHEN lock_not_available THEN
            PERFORM pg_sleep(0.003);
        END;
    END LOOP;
    RETURN false;
END
$$;
