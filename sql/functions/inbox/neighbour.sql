-- The pending message just before or just after this one in its key. See outbox.first_in_line for the BETWEEN.
CREATE OR REPLACE FUNCTION inbox.neighbour(p inbox.pending, before boolean) RETURNS bigint
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF before THEN
        RETURN (SELECT n.id FROM inbox.pending n
                WHERE (n.ordering_key, n.queue, n.id) < (p.ordering_key, p.queue, p.id)
                  AND n.ordering_key BETWEEN p.ordering_key AND p.ordering_key AND n.queue BETWEEN p.queue AND p.queue
                ORDER BY n.ordering_key DESC, n.queue DESC, n.id DESC LIMIT 1);
    END IF;
    RETURN (SELECT n.id FROM inbox.pending n
            WHERE (n.ordering_key, n.queue, n.id) > (p.ordering_key, p.queue, p.id)
              AND n.ordering_key BETWEEN p.ordering_key AND p.ordering_key AND n.queue BETWEEN p.queue AND p.queue
            ORDER BY n.ordering_key, n.queue, n.id LIMIT 1);
END
$$;
