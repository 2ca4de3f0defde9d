-- One key with messages behind a failed one, in review if possible, found in bounded time. inbox.blocked_keys has
-- them all.
CREATE OR REPLACE FUNCTION inbox.blocked_example() RETURNS TABLE (ordering_key text, id bigint, in_review boolean)
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
BEGIN
    RETURN QUERY
    SELECT p.ordering_key, r.id, true
    FROM (SELECT * FROM inbox.review WHERE discarded_at IS NULL ORDER BY review.id LIMIT 2000) r,
         LATERAL (SELECT * FROM inbox.pending WHERE pending.id = r.message OFFSET 0) p,
         inbox.next_in_line(p.line, p.id)
    LIMIT 1;
    IF FOUND THEN
        RETURN;
    END IF;

    -- Those that back off are among the last to be due.
    RETURN QUERY
    SELECT p.ordering_key, NULL::bigint, false
    FROM inbox.queues_due() q,
         LATERAL (SELECT * FROM inbox.pending WHERE queue = q.queue AND due_at IS NOT NULL
                  ORDER BY due_at DESC LIMIT 2000) p,
         inbox.next_in_line(p.line, p.id)
    WHERE p.state = 'retrying' LIMIT 1;
END
$$;
