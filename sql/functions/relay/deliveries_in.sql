-- The first deliveries in these ascending ranges of ids. The nested loop yields them in id order, unsorted.
CREATE OR REPLACE FUNCTION outbox.deliveries_in(firsts bigint[], lasts bigint[], max_events integer)
RETURNS SETOF outbox.delivery
LANGUAGE sql STABLE AS $$
    SELECT found.*
    FROM unnest(firsts, lasts) AS range (first, last),
         LATERAL (SELECT * FROM outbox.delivery d WHERE d.id BETWEEN range.first AND range.last
                  ORDER BY d.id LIMIT max_events) found
    LIMIT max_events
$$;
