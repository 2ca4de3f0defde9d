-- Moves a new event that is not yet due into waiting, before the relay ever sees it.
CREATE OR REPLACE FUNCTION outbox.schedule(event_id bigint) RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    WITH moved AS (DELETE FROM outbox.event e WHERE e.id = event_id RETURNING e.*)
    INSERT INTO outbox.waiting SELECT 'scheduled', moved.deliver_at, NULL, moved.* FROM moved;
END
$$;
