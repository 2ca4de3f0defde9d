-- Ends one batch of old history, in the manner of prune_audit. outbox.turn_ring then frees the messages' space.
CREATE OR REPLACE FUNCTION outbox.prune_history(keep_ms bigint, start_at timestamptz) RETURNS timestamptz
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET lock_timeout = '100ms' AS $$
BEGIN
    RETURN outbox.forget_receipts(ARRAY(
        SELECT r.ctid FROM outbox.receipt r
        WHERE r.settled_at >= start_at AND r.settled_at < now() - keep_ms * interval '1 millisecond'
        ORDER BY r.settled_at LIMIT 500));
END
$$;
