-- Removes what messages say, and leaves the record that they came. Returns those that still said anything.
CREATE OR REPLACE FUNCTION inbox.drop_contents(messages bigint[]) RETURNS TABLE (id bigint, message_id text)
LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY
    UPDATE inbox.message m SET payload = NULL, headers = NULL, properties = NULL
    WHERE m.id = ANY (messages) AND m.payload IS NOT NULL
    RETURNING m.id, inbox.name_of(m.id, m.message_id) COLLATE "default";
END
$$;
