CREATE OR REPLACE FUNCTION outbox.forget_vhost() RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    UPDATE outbox.lease SET vhost = NULL WHERE singleton;
END
$$;

COMMENT ON FUNCTION outbox.forget_vhost IS 'Lets the next relay publish to another vhost, and record that one.';
