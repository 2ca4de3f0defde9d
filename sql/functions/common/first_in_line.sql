-- The earliest event of a key that is set aside in waiting or review. Later events wait for it.
--
-- BETWEEN and the full ORDER BY leave the planner only the line indexes. Given "=", it walks the primary
-- key instead whenever statistics say that one key dominates.
CREATE OR REPLACE FUNCTION outbox.first_in_line(key text) RETURNS TABLE (id bigint, kind text)
LANGUAGE sql STABLE AS $$
    (SELECT w.id, w.kind FROM outbox.waiting w
     WHERE w.ordering_key BETWEEN key AND key AND w.kind <> 'scheduled'
     ORDER BY w.ordering_key, w.id LIMIT 1)
    UNION ALL
    (SELECT r.id, 'review' FROM outbox.review r
     WHERE r.ordering_key BETWEEN key AND key
     ORDER BY r.ordering_key, r.id LIMIT 1)
    ORDER BY 1 LIMIT 1
$$;
