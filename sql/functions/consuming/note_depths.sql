-- Records what the leader knows of the watched queues, and applies back-pressure: what leads to a queue is held from
-- its hold_depth until it is certain to be down to four fifths of that.
CREATE OR REPLACE FUNCTION outbox.note_depths(relay_name text, queues jsonb) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET lock_timeout = '100ms' AS $$
BEGIN
    DELETE FROM outbox.queue_depth WHERE name NOT IN (SELECT q ->> 'name' FROM jsonb_array_elements(queues) q);
    INSERT INTO outbox.queue_depth AS d (name, seen_at, present, depth, consumers, warn_depth, hold_depth, declared,
                                         consumed, dead_letters, refusal, store_error, storing_since, overflowed_at)
    SELECT DISTINCT ON (q.name) q.name, now(), q.present, q.depth, q.consumers, q.warn_depth, q.hold_depth,
           q.declared IS TRUE, q.consumed IS TRUE, q.dead_letters IS TRUE, q.refusal, q.store_error,
           now() - q.storing_ms * interval '1 millisecond', now() - q.overflowed_ms * interval '1 millisecond'
    FROM jsonb_to_recordset(queues)
         AS q (name text, present boolean, depth bigint, consumers bigint, warn_depth bigint, hold_depth bigint,
               declared boolean, consumed boolean, dead_letters boolean, refusal text, store_error text,
               storing_ms bigint, overflowed_ms bigint)
    ORDER BY q.name, q.hold_depth, q.warn_depth
    ON CONFLICT (name) DO UPDATE
    SET seen_at = now(), present = excluded.present, depth = excluded.depth, consumers = excluded.consumers,
        warn_depth = excluded.warn_depth, hold_depth = excluded.hold_depth, declared = excluded.declared,
        consumed = excluded.consumed, dead_letters = excluded.dead_letters, refusal = excluded.refusal,
        store_error = excluded.store_error, storing_since = excluded.storing_since,
        overflowed_at = coalesce(excluded.overflowed_at, d.overflowed_at);

    UPDATE outbox.hold h SET lifted = true
    WHERE h.reason = 'full' AND NOT h.lifted
      AND NOT EXISTS (SELECT FROM jsonb_to_recordset(queues)
                                  AS q (name text, depth bigint, hold_depth bigint, certain boolean)
                      WHERE q.name = h.note AND q.hold_depth IS NOT NULL
                        AND (q.depth > q.hold_depth * 0.8 OR NOT q.certain));
    IF FOUND THEN
        PERFORM outbox.ring();
    END IF;

    INSERT INTO outbox.hold (reason, exchange, routing_key, key_regex, held_by, note)
    SELECT 'full', feed.exchange, CASE WHEN NOT feed.is_pattern THEN feed.routing_key END,
           CASE WHEN feed.is_pattern THEN outbox.topic_regex(feed.routing_key) END, relay_name, q.name
    FROM jsonb_to_recordset(queues) AS q (name text, depth bigint, hold_depth bigint, feeds jsonb),
         jsonb_to_recordset(q.feeds) AS feed (exchange text, routing_key text, is_pattern boolean)
    WHERE q.depth >= q.hold_depth
      AND NOT EXISTS (SELECT FROM outbox.hold h WHERE h.reason = 'full' AND NOT h.lifted AND h.note = q.name);
    IF FOUND THEN
        PERFORM outbox.recall();
    END IF;
END
$$;
