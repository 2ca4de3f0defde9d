-- What an action on these rows returns.
CREATE OR REPLACE FUNCTION inbox.report(acted inbox.review[]) RETURNS TABLE (id bigint, message_id text)
LANGUAGE sql STABLE AS $$
    SELECT a.id, inbox.name_of(a.message, (SELECT m.message_id FROM inbox.message m WHERE m.id = a.message))
    FROM unnest(acted) a
$$;
