-- Deletes one batch of the old audit log. Returns where the next batch starts, or NULL when there is none:
-- starting from the head each time would walk over everything just deleted.
CREATE OR REPLACE FUNCTION outbox.prune_audit(keep_ms bigint, start_at timestamptz) RETURNS timestamptz
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET lock_timeout = '100ms' AS $$
DECLARE
    reached timestamptz;
BEGIN
    WITH deleted AS (
        DELETE FROM outbox.audit a
        WHERE a.ctid = ANY (ARRAY(
            SELECT old.ctid FROM outbox.audit old
            WHERE old.at >= start_at AND old.at < now() - keep_ms * interval '1 millisecond'
            ORDER BY old.at LIMIT 5000))
        RETURNING a.at
    )
    SELECT max(at) INTO reached FROM deleted;
    RETURN reached;
END
$$;
