-- Deletes one batch of the messages that arrived before the cutoff, and returns whether there may be more.
CREATE OR REPLACE FUNCTION inbox.prune_messages(cutoff timestamptz, discarded_since timestamptz, batch integer)
RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    -- Ids rise with the time of arrival, which therefore needs no index.
    old bigint[] := inbox.let_go(ARRAY(
        SELECT id
        FROM (SELECT m.id, m.received_at FROM inbox.message m
              WHERE m.received_at >= cutoff OR NOT EXISTS (SELECT FROM inbox.need_for(m.id, discarded_since))
              ORDER BY m.id LIMIT batch) earliest
        WHERE received_at < cutoff), discarded_since);
BEGIN
    DELETE FROM inbox.payload_spared WHERE message = ANY (old);
    DELETE FROM inbox.message WHERE id = ANY (old);
    RETURN cardinality(old) = batch;
END
$$;
