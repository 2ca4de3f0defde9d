-- One key with events behind a failed one, in review if possible, found in bounded time. outbox.blocked_keys
-- has them all.
CREATE OR REPLACE FUNCTION outbox.blocked_example() RETURNS TABLE (ordering_key text, id bigint, in_review boolean)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
BEGIN
    RETURN QUERY
    WITH line (key) AS (
        SELECT some_end.ordering_key
        FROM unnest('{follower, review}'::text[]) wanted,
             LATERAL ((SELECT a.ordering_key FROM outbox.aside a WHERE a.kind BETWEEN wanted AND wanted
                       ORDER BY a.kind, a.id LIMIT 500)
                      UNION ALL
                      (SELECT a.ordering_key FROM outbox.aside a WHERE a.kind BETWEEN wanted AND wanted
                       ORDER BY a.kind DESC, a.id DESC LIMIT 500)) some_end
        GROUP BY 1)
    SELECT line.key, first.id, first.kind = 'review'
    FROM line, outbox.first_in_line(line.key) first,
         LATERAL (SELECT a.kind FROM outbox.aside a WHERE a.ordering_key BETWEEN line.key AND line.key
                  ORDER BY a.ordering_key DESC, a.id DESC LIMIT 1) last
    WHERE first.kind IN ('review', 'retry') AND last.kind = 'follower'
    UNION ALL
    SELECT * FROM inbox.blocked_example()
    ORDER BY 3 DESC, 2 LIMIT 1;
END
$$;
