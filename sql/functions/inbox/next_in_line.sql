-- The message that follows the id `after` in a line; 0 gives the first.
--
-- BETWEEN and the full ORDER BY leave the planner only the index pending_line. Given "=", it walks the primary key
-- instead whenever statistics say that one line dominates.
CREATE OR REPLACE FUNCTION inbox.next_in_line(of_line bigint, after bigint)
RETURNS TABLE (row_version tid, id bigint, state text)
LANGUAGE sql STABLE AS $$
    SELECT p.ctid, p.id, p.state FROM inbox.pending p
    WHERE p.line BETWEEN of_line AND of_line AND p.id > after
    ORDER BY p.line, p.id LIMIT 1
$$;
