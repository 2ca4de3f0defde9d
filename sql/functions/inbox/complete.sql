CREATE OR REPLACE FUNCTION inbox.complete(id bigint, attempt integer) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
BEGIN
    -- An error, so that the business change cannot commit a second time.
    IF attempt IS NULL OR NOT inbox.finish(id, attempt) THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('inbox: message %s is no longer leased to attempt %s', id, attempt),
            HINT = 'Roll back. Another worker has it, or has completed it.';
    END IF;
END
$$;

COMMENT ON FUNCTION inbox.complete
    IS 'Marks a message done. Call it in the transaction that makes the business change.';
