-- Deletes one batch of the history from before schema version 2, in the manner of prune_audit.
CREATE OR REPLACE FUNCTION outbox.prune_history_v1(keep_ms bigint, start_at timestamptz) RETURNS timestamptz
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET lock_timeout = '100ms' AS $$
DECLARE
    reached timestamptz;
BEGIN
    WITH candidate AS (
        SELECT h.ctid AS tid, sum(h.size) OVER (ORDER BY h.settled_at ROWS UNBOUNDED PRECEDING) - h.size AS bytes_before
        FROM outbox.history_v1 h
        WHERE h.settled_at >= start_at AND h.settled_at < now() - keep_ms * interval '1 millisecond'
        ORDER BY h.settled_at LIMIT 5000
    ), deleted AS (
        DELETE FROM outbox.history_v1 h
        WHERE h.ctid = ANY (ARRAY(SELECT tid FROM candidate WHERE bytes_before < 32 * 1024 * 1024))
        RETURNING h.settled_at
    )
    SELECT max(settled_at) INTO reached FROM deleted;

    -- Vacuum would leave the indexes at their full size.
    IF reached IS NULL AND pg_indexes_size('outbox.history_v1') > 2^20
       AND (SELECT min(settled_at) FROM outbox.history_v1) IS NULL THEN
        PERFORM outbox.truncate_if_free('outbox.history_v1');
    END IF;
    RETURN reached;
END
$$;
