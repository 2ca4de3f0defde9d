CREATE OR REPLACE FUNCTION outbox.forget_vhost() RETURNS void
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    UPDATE outbox.lease SET vhost = NULL WHERE singleton
$$;

COMMENT ON FUNCTION outbox.forget_vhost IS 'Lets the next relay publish to another vhost, and record that one.';
