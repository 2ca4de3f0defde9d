-- Removes a message from those pending, unless it has been handed out again since `attempt`, and lets the next
-- of its key go.
CREATE OR REPLACE FUNCTION inbox.finish(message bigint, attempt integer) RETURNS boolean
LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    p       inbox.pending;
    next_id bigint;
BEGIN
    DELETE FROM inbox.pending WHERE id = message AND (attempt IS NULL OR attempts = attempt AND state = 'taken')
    RETURNING * INTO p;
    IF p.ordering_key IS NOT NULL THEN
        next_id := inbox.neighbour(p, before => false);
        UPDATE inbox.pending SET state = 'ready', due_at = now() WHERE id = next_id AND state = 'blocked';
    END IF;
    RETURN p.id IS NOT NULL;
END
$$;
