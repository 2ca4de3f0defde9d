CREATE OR REPLACE FUNCTION outbox.review_show(ids bigint[], message_ids text[] DEFAULT NULL)
RETURNS SETOF jsonb
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_custom_plan SET jit = off AS $$
DECLARE
    -- History from before schema version 2 has no index on its ids, and is found through an action on it.
    names text[] := message_ids || ARRAY(
        SELECT message_id FROM outbox.message WHERE id = ANY (ids)
        UNION SELECT message_id FROM outbox.review WHERE id = ANY (ids)
        UNION SELECT message_id FROM outbox.audit WHERE event_id = ANY (ids));
BEGIN
    RETURN QUERY
    SELECT to_jsonb(d) || jsonb_build_object(
        'state', s.state, 'next_attempt_at', s.next_attempt_at, 'settled_at', s.settled_at,
        'headers_text', coalesce(d.headers, 'null')::text,
        'actions', (SELECT coalesce(jsonb_agg(a ORDER BY a.id), '[]') FROM outbox.audit a
                    WHERE a.event_id = d.id AND a.message_id = d.message_id),
        'blocks', (SELECT jsonb_build_object('events', count(*), 'next',
                                             coalesce(jsonb_agg(name) FILTER (WHERE n <= 5), '[]'))
                   FROM outbox.events_behind(d.id) WHERE s.state IN ('review', 'retrying')))
    FROM outbox.event_detail d JOIN outbox.event_status s USING (message_id, id)
    WHERE d.message_id = ANY (names) AND s.message_id = ANY (names)
      AND (d.id = ANY (ids) OR d.message_id = ANY (message_ids))
    ORDER BY d.id LIMIT 100;
END
$$;

COMMENT ON FUNCTION outbox.review_show IS
    'Events in full, wherever they are: payload, properties, attempts, edits, actions, and what each blocks.';
