-- The safety net's read: the head of the table, whatever the cursor believes.
CREATE OR REPLACE FUNCTION outbox.oldest_ids(max_events integer) RETURNS SETOF bigint
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
BEGIN
    RETURN QUERY SELECT e.id FROM outbox.event e ORDER BY e.id LIMIT max_events;
END
$$;
