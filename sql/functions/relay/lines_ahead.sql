-- For each of these keys that has events set aside: its position in the array, and the first one's id.
CREATE OR REPLACE FUNCTION outbox.lines_ahead(keys text[]) RETURNS TABLE (key_position bigint, first_id bigint)
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET lock_timeout = '100ms' AS $$
BEGIN
    RETURN QUERY
    SELECT unnest(line.positions), first.id
    FROM (SELECT given.key COLLATE "C" AS key, array_agg(given.n) AS positions
          FROM unnest(keys) WITH ORDINALITY AS given (key, n)
          WHERE given.key IS NOT NULL GROUP BY 1) line,
         outbox.first_in_line(line.key) first;
END
$$;
