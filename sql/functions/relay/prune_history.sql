-- Deletes one batch of old history. Returns where the next batch starts, or NULL when there is none:
-- starting from the head each time would walk over everything just deleted.
CREATE OR REPLACE FUNCTION outbox.prune_history(keep_ms bigint, start_at timestamptz) RETURNS timestamptz
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    reached timestamptz;
BEGIN
    WITH candidate AS (
        SELECT h.ctid AS tid, sum(h.size) OVER (ORDER BY h.settled_at ROWS UNBOUNDED PRECEDING) - h.size AS bytes_before
        FROM outbox.history h
        WHERE h.settled_at >= start_at AND h.settled_at < now() - keep_ms * interval '1 millisecond'
        ORDER BY h.settled_at LIMIT 5000
    ), deleted AS (
        DELETE FROM outbox.history h
        WHERE h.ctid = ANY (ARRAY(SELECT tid FROM candidate WHERE bytes_before < 32 * 1024 * 1024))
        RETURNING h.settled_at, h.message_id, h.enqueued_at, h.excused_attempts > 0
            OR h.outcome = 'discarded' AS reviewed
    ), forgotten AS (
        DELETE FROM outbox.original o
        WHERE o.edit_id = ANY (ARRAY(
            SELECT unnest(ARRAY(SELECT kept.edit_id FROM outbox.original kept
                                WHERE kept.message_id = d.message_id AND kept.enqueued_at = d.enqueued_at))
            FROM deleted d WHERE d.reviewed))
    )
    SELECT max(settled_at) INTO reached FROM deleted;
    RETURN reached;
END
$$;
