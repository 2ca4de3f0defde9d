-- The inbox's part of outbox.erase. Returns the messages that it erased, with their ids in review if they have any.
-- discarded names the undelivered events that the same call is discarding.
CREATE OR REPLACE FUNCTION inbox.erase(message_ids text[], discarded text[] DEFAULT '{}')
RETURNS TABLE (id bigint, message_id text)
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    messages bigint[] := ARRAY(
        SELECT m.id FROM inbox.message m WHERE m.message_id = ANY (message_ids)
        UNION ALL
        SELECT m.id
        FROM unnest(message_ids) AS name,
             LATERAL (SELECT * FROM inbox.message
                      WHERE message.id = substring(name FROM '^inbox-([1-9][0-9]{0,17})$')::bigint OFFSET 0) m
        WHERE m.message_id IS NULL);
    shared   text;
BEGIN
    -- A message id is unique only within its queue. Erasing one customer's must not withdraw another's.
    -- An event's key counts only if both have one, since relay.key_header may not send it.
    SELECT m.name INTO shared
    FROM (SELECT inbox.name_of(message.id, message.message_id) AS name, message.id, message.ordering_key
          FROM inbox.message WHERE message.id = ANY (messages)) m
    GROUP BY m.name
    HAVING (bool_or((SELECT true FROM inbox.pending p WHERE p.id = m.id)) OR m.name = ANY (discarded))
       AND (count(DISTINCT quote_nullable(m.ordering_key)) > 1
            OR min(m.ordering_key) <> ANY (ARRAY(SELECT e.ordering_key FROM outbox.message e
                                                 WHERE e.message_id = m.name)))
    LIMIT 1;
    IF FOUND THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('inbox: messages with different ordering keys share the id %L, and not all are completed',
                             shared),
            HINT = 'Nothing was erased, since the wrong one could be lost. See them in outbox.event_detail, and erase '
                   'again once they are published, completed or discarded.';
    END IF;

    -- A restore that is under way would bring a message back after it was withdrawn.
    PERFORM FROM inbox.review r WHERE r.message = ANY (messages) FOR UPDATE;
    PERFORM inbox.withdraw(messages);

    UPDATE inbox.review r
    SET discarded_at = coalesce(r.discarded_at, now()), discarded_by = coalesce(r.discarded_by, session_user),
        failures = (SELECT coalesce(jsonb_agg(f.failure - 'reason' ORDER BY f.n), '[]')
                    FROM jsonb_array_elements(r.failures) WITH ORDINALITY AS f (failure, n))
    WHERE r.message = ANY (messages);

    RETURN QUERY SELECT (SELECT r.id FROM inbox.review r WHERE r.message = erased.id), erased.message_id
                 FROM inbox.drop_contents(messages) erased;
END
$$;
