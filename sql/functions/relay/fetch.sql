-- Reads the events in the given ascending ranges of ids, in one snapshot and in id order. It stops after
-- max_events, or with the event that reaches max_bytes.
--
-- A queue's statistics are always stale, so here and in the relay's other functions the planner is left
-- no choice but index scans. They all give up on a lock before PostgreSQL looks for a deadlock, of which a test
-- cleaner or a migration could be the victim.
CREATE OR REPLACE FUNCTION outbox.fetch(
    epoch bigint, firsts bigint[], lasts bigint[], max_events integer, max_bytes bigint)
RETURNS TABLE (
    id bigint, enqueued_at timestamptz, due_since timestamptz, size integer, charged_attempts integer,
    was_refused boolean, on_hold boolean, is_probe boolean, life_ms bigint, priority integer, message_id text,
    exchange text, routing_key text, ordering_key text, type text, content_type text, content_encoding text,
    correlation_id text, reply_to text, headers json, properties bytea, payload json, payload_bytes bytea)
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET enable_hashjoin = off SET enable_nestloop = off SET enable_material = off SET lock_timeout = '100ms' AS $$
DECLARE
    lows  bigint[];
    highs bigint[];
    bytes numeric;
BEGIN
    PERFORM outbox.assert_epoch(epoch);

    -- A first pass finds the stretches of ids to read. Being STABLE, the function has one snapshot throughout.
    SELECT array_agg(low ORDER BY low), array_agg(high ORDER BY low), sum(stretch.bytes) INTO lows, highs, bytes
    FROM (SELECT min(d.id) AS low, max(d.id) AS high, sum(d.size) AS bytes
          FROM outbox.deliveries_in(firsts, lasts, max_events) d GROUP BY d.first, outbox.block_of(d.id)) stretch;
    IF bytes IS NULL THEN
        RETURN;
    ELSIF bytes > max_bytes THEN
        SELECT count(*) INTO max_events
        FROM (SELECT sum(d.size) OVER (ROWS UNBOUNDED PRECEDING) - d.size AS bytes_before
              FROM outbox.deliveries_in(firsts, lasts, max_events) d) sized
        WHERE sized.bytes_before < max_bytes;
    END IF;

    -- Merging the two indexes over a stretch is far cheaper than a look-up for each event.
    RETURN QUERY
    SELECT e.id, e.enqueued_at, least(greatest(e.enqueued_at, e.deliver_at, 'epoch'), now()),
           e.size, e.attempts - e.excused_attempts,
           e.failures -> -1 ->> 'cause' IN ('forbidden', 'refused'),
           CASE WHEN (SELECT true FROM outbox.hold h WHERE NOT h.lifted ORDER BY h.id LIMIT 1)
                THEN EXISTS (SELECT FROM outbox.hold_on(e.exchange, e.routing_key, e.id)) END,
           e.id = ANY (ARRAY(SELECT h.probe_id FROM outbox.hold h ORDER BY h.id)),
           -- RabbitMQ takes a TTL of up to ten years.
           CASE WHEN e.expires_at IS NOT NULL THEN floor(1000 * greatest(0, least(315360000,
               date_part('epoch', e.expires_at) - date_part('epoch', statement_timestamp()))))::bigint END,
           e.priority, coalesce(e.message_id, ''), e.exchange, e.routing_key, e.ordering_key, e.type, e.content_type,
           e.content_encoding, e.correlation_id, e.reply_to, e.headers, e.properties, e.payload, e.payload_bytes
    FROM unnest(lows, highs) AS stretch (low, high),
         LATERAL (SELECT d.*, m.priority, m.message_id, m.type, m.content_type, m.content_encoding, m.correlation_id,
                         m.reply_to, m.headers, m.properties, m.payload, m.payload_bytes
                  FROM outbox.delivery d
                  LEFT JOIN outbox.message m ON m.id = d.id AND m.id BETWEEN low AND high
                      AND m.enqueued_at BETWEEN d.enqueued_at AND d.enqueued_at
                  WHERE d.id BETWEEN low AND high ORDER BY d.id OFFSET 0) e
    LIMIT max_events;
END
$$;
