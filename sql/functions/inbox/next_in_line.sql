-- The pending messages of one queue and key are a line, in the order of their ids. Only the first is ever due, so
-- inbox.take does not meet the others. This returns the one that follows the id `after`; 0 gives the first.
--
-- The row comparison leaves the planner only the index pending_line. Given "=", it walks the primary key instead
-- whenever statistics say that one key dominates.
CREATE OR REPLACE FUNCTION inbox.next_in_line(of_queue text, of_key text, after bigint)
RETURNS TABLE (row_version tid, id bigint, state text)
LANGUAGE sql STABLE AS $$
    SELECT n.ctid, n.id, n.state
    FROM (SELECT p.ctid, p.id, p.state, p.queue FROM inbox.pending p
          WHERE (p.ordering_key, p.queue, p.id) > (of_key, of_queue, after) AND p.ordering_key <= of_key
          ORDER BY p.ordering_key, p.queue, p.id LIMIT 1) n
    WHERE n.queue = of_queue
$$;
