-- The hold that keeps an event from being published, if there is one.
CREATE OR REPLACE FUNCTION outbox.hold_on(to_exchange text, with_key text, event_id bigint) RETURNS TABLE (id bigint)
LANGUAGE sql STABLE AS $$
    SELECT h.id FROM outbox.hold h
    WHERE NOT h.lifted AND coalesce(h.exchange = to_exchange, true) AND coalesce(h.routing_key = with_key, true)
      AND coalesce('.' || with_key ~ h.key_regex, true) AND h.probe_id IS DISTINCT FROM event_id
    ORDER BY h.id LIMIT 1
$$;
