-- The earliest event of a key that is set aside. Later events wait for it.
--
-- BETWEEN and the full ORDER BY leave the planner only the line index. Given "=", it walks the primary
-- key instead whenever statistics say that one key dominates.
CREATE OR REPLACE FUNCTION outbox.first_in_line(key text) RETURNS TABLE (id bigint, kind text)
LANGUAGE sql STABLE AS $$
    SELECT a.id, a.kind FROM outbox.aside a WHERE a.ordering_key BETWEEN key AND key
    ORDER BY a.ordering_key, a.id LIMIT 1
$$;
