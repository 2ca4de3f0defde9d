-- One key with events behind a failed one, in review if possible, found in bounded time. outbox.blocked_keys
-- has them all.
CREATE OR REPLACE FUNCTION outbox.blocked_example() RETURNS TABLE (ordering_key text, id bigint, in_review boolean)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
    WITH RECURSIVE line (key) AS (
        SELECT min(w.ordering_key) FROM outbox.waiting w WHERE w.kind = 'follower'
        UNION ALL
        SELECT (SELECT min(w.ordering_key) FROM outbox.waiting w WHERE w.kind = 'follower'
                AND w.ordering_key > line.key)
        FROM line WHERE line.key IS NOT NULL)
    SELECT some_line.key, first.id, first.kind = 'review'
    FROM (SELECT key FROM line LIMIT 500) some_line, outbox.first_in_line(some_line.key) first
    WHERE first.kind IN ('review', 'retry')
    ORDER BY 3 DESC, 2 LIMIT 1
$$;
