-- Makes this session the relay's bell. Returns false where the bell would do harm: a transaction that has
-- notified cannot be prepared.
CREATE OR REPLACE FUNCTION outbox.listen() RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF current_setting('max_prepared_transactions')::integer > 0 THEN
        RETURN false;
    END IF;
    -- A frozen relay must let go of the lock, or every writer would notify.
    SET idle_session_timeout = '5s';
    SET idle_in_transaction_session_timeout = '5s';
    LISTEN outbox_relay;
    RETURN true;
END
$$;
