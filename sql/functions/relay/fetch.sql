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
SET lock_timeout = '100ms' AS $$
DECLARE
    bytes bigint;
BEGIN
    PERFORM outbox.assert_epoch(epoch);

    -- A pass over the sizes alone is cheaper than a running sum over whole rows. Being STABLE, the function
    -- has one snapshot throughout.
    SELECT sum(d.size) INTO bytes FROM outbox.deliveries_in(firsts, lasts, max_events) d;
    IF bytes IS NULL THEN
        RETURN;
    ELSIF bytes > max_bytes THEN
        SELECT count(*) INTO max_events
        FROM (SELECT sum(d.size) OVER (ROWS UNBOUNDED PRECEDING) - d.size AS bytes_before
              FROM outbox.deliveries_in(firsts, lasts, max_events) d) sized
        WHERE sized.bytes_before < max_bytes;
    END IF;

    RETURN QUERY
    SELECT d.id, d.enqueued_at, least(greatest(d.enqueued_at, d.deliver_at, 'epoch'), now()),
           d.size, d.attempts - d.excused_attempts,
           d.failures -> -1 ->> 'cause' IN ('forbidden', 'refused'),
           CASE WHEN (SELECT true FROM outbox.hold h WHERE NOT h.lifted ORDER BY h.id LIMIT 1)
                THEN EXISTS (SELECT FROM outbox.hold_on(d.exchange, d.routing_key, d.id)) END,
           d.id = ANY (ARRAY(SELECT h.probe_id FROM outbox.hold h ORDER BY h.id)),
           -- RabbitMQ takes a TTL of up to ten years.
           CASE WHEN d.expires_at IS NOT NULL THEN floor(1000 * greatest(0, least(315360000,
               date_part('epoch', d.expires_at) - date_part('epoch', statement_timestamp()))))::bigint END,
           m.priority, coalesce(m.message_id, ''), d.exchange, d.routing_key, d.ordering_key, m.type, m.content_type,
           m.content_encoding, m.correlation_id, m.reply_to, m.headers, m.properties, m.payload, m.payload_bytes
    FROM outbox.deliveries_in(firsts, lasts, max_events) d
    LEFT JOIN LATERAL outbox.message_of(d.id, d.slot, d.enqueued_at) m ON true;
END
$$;
