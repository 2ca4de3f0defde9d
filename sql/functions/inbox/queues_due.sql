-- The queues that have a message with a due time, found with one step in the index for each.
CREATE OR REPLACE FUNCTION inbox.queues_due() RETURNS TABLE (queue text)
LANGUAGE sql STABLE AS $$
    WITH RECURSIVE step (queue) AS (
        (SELECT p.queue FROM inbox.pending p WHERE p.due_at IS NOT NULL ORDER BY p.queue LIMIT 1)
        UNION ALL
        SELECT (SELECT p.queue FROM inbox.pending p WHERE p.due_at IS NOT NULL AND p.queue > step.queue
                ORDER BY p.queue LIMIT 1)
        FROM step WHERE step.queue IS NOT NULL)
    SELECT step.queue FROM step WHERE step.queue IS NOT NULL
$$;
