-- The message that has waited longest for a worker, if any is waiting.
CREATE OR REPLACE FUNCTION inbox.oldest_due() RETURNS TABLE (queue text, due_at timestamptz)
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
BEGIN
    RETURN QUERY
    SELECT q.queue, oldest.due_at
    FROM inbox.queues_due() q,
         LATERAL (SELECT p.due_at FROM inbox.pending p WHERE p.queue = q.queue AND p.due_at <= now()
                  ORDER BY p.due_at LIMIT 1) oldest
    ORDER BY oldest.due_at LIMIT 1;
END
$$;
