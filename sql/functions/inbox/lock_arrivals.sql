-- Messages join lines one transaction at a time, so that only one can find a line empty. Workers never take this.
CREATE OR REPLACE FUNCTION inbox.lock_arrivals() RETURNS void
LANGUAGE sql AS $$
    SELECT pg_advisory_xact_lock(outbox.lock_id('inbox arrivals'))
$$;
