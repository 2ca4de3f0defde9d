-- Deletes one batch of old idempotency keys, in the manner of prune_audit. It never waits for a row,
-- because an enqueue that uses one of the batch's keys again would wait with it.
CREATE OR REPLACE FUNCTION outbox.prune_idempotency_keys(keep_ms bigint, start_at timestamptz) RETURNS timestamptz
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET lock_timeout = '100ms' AS $$
DECLARE
    reached timestamptz;
BEGIN
    WITH deleted AS (
        DELETE FROM outbox.idempotency_key k
        WHERE k.ctid = ANY (ARRAY(
            SELECT old.ctid FROM outbox.idempotency_key old
            WHERE old.created_at >= start_at AND old.created_at < now() - keep_ms * interval '1 millisecond'
            ORDER BY old.created_at LIMIT 1000 FOR UPDATE SKIP LOCKED))
        RETURNING k.created_at
    )
    SELECT max(created_at) INTO reached FROM deleted;
    RETURN reached;
END
$$;
