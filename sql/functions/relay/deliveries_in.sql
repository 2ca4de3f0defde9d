-- The first deliveries in these ascending ranges of ids, each with the start of its range. The nested loop yields
-- them in id order, unsorted.
CREATE OR REPLACE FUNCTION outbox.deliveries_in(firsts bigint[], lasts bigint[], max_events integer)
RETURNS TABLE (first bigint, id bigint, size integer, enqueued_at timestamptz, tid tid)
LANGUAGE sql STABLE AS $$
    SELECT range.first, found.*
    FROM unnest(firsts, lasts) AS range (first, last),
         LATERAL (SELECT d.id, d.size, d.enqueued_at, d.ctid FROM outbox.delivery d
                  WHERE d.id BETWEEN range.first AND range.last ORDER BY d.id LIMIT max_events) found
    LIMIT max_events
$$;
