-- Reads the events in the given ascending ranges of ids, in one snapshot and in id order. It stops after
-- max_events, or with the event that reaches max_bytes.
--
-- A queue's statistics are always stale, so here and in the relay's other functions the planner is left
-- no choice but index scans.
CREATE OR REPLACE FUNCTION outbox.fetch(firsts bigint[], lasts bigint[], max_events integer, max_bytes bigint)
RETURNS TABLE (
    id bigint, enqueued_at timestamptz, due_since timestamptz, size integer, charged_attempts integer,
    was_refused boolean, on_hold boolean, is_probe boolean, life_ms bigint, priority integer, message_id text,
    exchange text, routing_key text, ordering_key text, type text, content_type text, content_encoding text,
    correlation_id text, reply_to text, headers text, properties bytea, payload json, payload_bytes bytea)
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
BEGIN
    -- A pass over the sizes alone is cheaper than a running sum over whole rows. Being STABLE, the function
    -- has one snapshot throughout.
    IF (SELECT sum(e.size) FROM outbox.events_in(firsts, lasts, max_events) e) > max_bytes THEN
        SELECT count(*) INTO max_events
        FROM (SELECT sum(e.size) OVER (ROWS UNBOUNDED PRECEDING) - e.size AS bytes_before
              FROM outbox.events_in(firsts, lasts, max_events) e) sized
        WHERE sized.bytes_before < max_bytes;
    END IF;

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
           e.priority, e.message_id, e.exchange, e.routing_key, e.ordering_key, e.type, e.content_type,
           e.content_encoding, e.correlation_id, e.reply_to, e.headers::text, e.properties, e.payload,
           e.payload_bytes
    FROM outbox.events_in(firsts, lasts, max_events) e;
END
$$;
