-- Stores dead letters as events addressed to the queue that each died in: set aside for a re-drive or for review, or
-- settled if its own life is over. The verdicts come from death_judge in the relay.
CREATE OR REPLACE FUNCTION outbox.take_dead_letters(
    relay_name text, verdicts jsonb, payloads bytea[], raw_properties bytea[], message_ids text[], content_types text[],
    content_encodings text[], correlation_ids text[], reply_tos text[], types text[], priorities bigint[])
RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off SET jit = off AS $$
DECLARE
    new_slot smallint := outbox.slot_now();
    expired  outbox.delivery[];
    given_up outbox.delivery[];
BEGIN
    WITH letter AS (
        SELECT m.*, v.*, coalesce(nullif(m.given_id, ''), outbox.new_message_id(clock_timestamp())) AS message_id
        FROM (SELECT unnest(payloads), unnest(raw_properties), unnest(message_ids), unnest(content_types),
                     unnest(content_encodings), unnest(correlation_ids), unnest(reply_tos), unnest(types),
                     unnest(priorities), jsonb_array_elements(verdicts))
             AS m (payload, properties, given_id, content_type, content_encoding, correlation_id, reply_to, type,
                   priority, verdict),
             jsonb_to_record(m.verdict) AS v (exchange text, routing_key text, cause text, reason text,
                                              attempts integer, delay_ms bigint, expires_at_ms bigint, headers jsonb)
    ), dead AS (
        SELECT l.*, so_far.failures, greatest(l.attempts, so_far.attempts) AS all_attempts,
               outbox.next_id() AS id, octet_length(l.payload) + octet_length(l.properties) AS size,
               to_timestamp(l.expires_at_ms / 1000.0) AS expires_at
        FROM letter l
        LEFT JOIN LATERAL (SELECT CASE WHEN h.properties IS NOT NULL THEN h.failures END AS failures
                           FROM (SELECT * FROM outbox.history WHERE message_id = l.message_id COLLATE "C" OFFSET 0) h
                           WHERE h.properties IS NULL OR h.routing_key = l.routing_key COLLATE "C"
                           ORDER BY h.settled_at DESC LIMIT 1) before ON true,
        LATERAL (SELECT failures, jsonb_array_length(failures) AS attempts
                 FROM (SELECT coalesce(before.failures, '[]') || jsonb_build_object(
                           'at', now(), 'relay', relay_name, 'cause', l.cause, 'reason', l.reason,
                           'source', 'dead_letter') AS failures) f) so_far
    ), stored AS (
        INSERT INTO outbox.message (id, enqueued_at, expires_at, size, priority, slot, is_copy, message_id, exchange,
                                    routing_key, ordering_key, type, content_type, content_encoding, correlation_id,
                                    reply_to, headers, payload_bytes, properties)
        -- The key is there to find it by. The delivery has none, since a re-drive has left its key's order.
        SELECT id, now(), expires_at, size, priority, new_slot, true, message_id, exchange, routing_key,
               headers ->> 'x-ordering-key', type, content_type, content_encoding, correlation_id, reply_to,
               headers::json, payload, properties
        FROM dead
    ), judged AS (
        SELECT ROW(id, now(), NULL, expires_at, size, all_attempts, all_attempts - attempts, new_slot, 'default',
                   exchange, routing_key, NULL, failures)::outbox.delivery AS d,
               coalesce(expires_at <= now(), false) AS is_over, delay_ms
        FROM dead
    ), retrying AS (
        INSERT INTO outbox.aside
        SELECT (d).*, 'retry', now() + delay_ms * interval '1 millisecond' FROM judged
        WHERE NOT is_over AND delay_ms IS NOT NULL
    )
    SELECT array_agg(d) FILTER (WHERE is_over), array_agg(d) FILTER (WHERE NOT is_over AND delay_ms IS NULL)
    INTO expired, given_up FROM judged;

    PERFORM outbox.write_receipts(expired, 'expired', relay_name), outbox.put_in_review(given_up), outbox.ring();
END
$$;
