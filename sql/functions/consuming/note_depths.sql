-- Records the depths of the watched queues, and applies back-pressure: what leads to a queue is held from its
-- hold_depth until it is down to four fifths of that.
CREATE OR REPLACE FUNCTION outbox.note_depths(relay_name text, queues jsonb) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET lock_timeout = '100ms' AS $$
BEGIN
    DELETE FROM outbox.queue_depth WHERE name NOT IN (SELECT q ->> 'name' FROM jsonb_array_elements(queues) q);
    INSERT INTO outbox.queue_depth
    SELECT DISTINCT ON (q.name) q.name, now(), q.present, q.depth, q.consumers, q.warn_depth, q.hold_depth
    FROM jsonb_populate_recordset(NULL::outbox.queue_depth, queues) q ORDER BY q.name, q.hold_depth, q.warn_depth
    ON CONFLICT (name) DO UPDATE
    SET seen_at = now(), present = excluded.present, depth = excluded.depth, consumers = excluded.consumers,
        warn_depth = excluded.warn_depth, hold_depth = excluded.hold_depth;

    UPDATE outbox.hold h SET lifted = true
    WHERE h.reason = 'full' AND NOT h.lifted
      AND NOT EXISTS (SELECT FROM outbox.queue_depth d WHERE d.name = h.note AND d.depth > d.hold_depth * 0.8);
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
