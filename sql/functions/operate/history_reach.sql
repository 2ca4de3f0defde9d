-- The end of a stretch of history, from `since` on, that holds about this many events. NULL if there are fewer.
CREATE OR REPLACE FUNCTION outbox.history_reach(since timestamptz, events bigint) RETURNS timestamptz
LANGUAGE sql STABLE SET enable_sort = off AS $$
    SELECT settled_at + interval '1 microsecond'
    FROM (SELECT settled_at, sum(n) OVER (ORDER BY settled_at ROWS UNBOUNDED PRECEDING) AS so_far
          FROM (SELECT settled_at, cardinality(ids) AS n FROM outbox.receipt
                UNION ALL SELECT settled_at, 1 FROM outbox.history_v1) settled
          WHERE settled_at >= since) counted
    WHERE so_far >= events LIMIT 1
$$;
