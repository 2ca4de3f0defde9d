-- Ends the chance to restore these messages, before they or their payloads are pruned. Returns those that may go,
-- which leaves out any that an operator is restoring, or has restored since the caller chose them.
CREATE OR REPLACE FUNCTION inbox.let_go(messages bigint[], discarded_since timestamptz) RETURNS bigint[]
LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM inbox.review WHERE id = ANY (ARRAY(
        SELECT id FROM inbox.review WHERE message = ANY (messages) AND discarded_at < discarded_since
        FOR UPDATE SKIP LOCKED));
    RETURN ARRAY(SELECT unnest(messages)
                 EXCEPT SELECT message FROM inbox.review WHERE message = ANY (messages)
                 EXCEPT SELECT id FROM inbox.pending WHERE id = ANY (messages));
END
$$;
