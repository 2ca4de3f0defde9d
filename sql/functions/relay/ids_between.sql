-- The safety net's read: what is in the table, whatever the cursor believes.
CREATE OR REPLACE FUNCTION outbox.ids_between(first bigint, last bigint, max_events integer) RETURNS SETOF bigint
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET lock_timeout = '100ms' AS $$
BEGIN
    RETURN QUERY SELECT e.id FROM outbox.delivery e WHERE e.id BETWEEN first AND last ORDER BY e.id LIMIT max_events;
END
$$;
