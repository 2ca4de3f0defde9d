-- The first events in these ascending ranges of ids. The nested loop yields them in id order, unsorted.
CREATE OR REPLACE FUNCTION outbox.events_in(firsts bigint[], lasts bigint[], max_events integer)
RETURNS SETOF outbox.event
LANGUAGE sql STABLE AS $$
    SELECT found.*
    FROM unnest(firsts, lasts) AS range (first, last),
         LATERAL (SELECT * FROM outbox.event e WHERE e.id BETWEEN range.first AND range.last
                  ORDER BY e.id LIMIT max_events) found
    LIMIT max_events
$$;
