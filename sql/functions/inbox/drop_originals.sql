-- Removes what these messages were before their edits.
CREATE OR REPLACE FUNCTION inbox.drop_originals(messages bigint[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM outbox.original ORDER BY edit_id LIMIT 1;
    IF FOUND THEN
        DELETE FROM outbox.original WHERE edit_id = ANY (ARRAY(
            SELECT o.edit_id
            FROM inbox.message m,
                 LATERAL (SELECT edit_id FROM outbox.original
                          WHERE message_id = inbox.name_of(m.id, m.message_id) AND enqueued_at = m.received_at
                          OFFSET 0) o
            WHERE m.id = ANY (messages)));
    END IF;
END
$$;
