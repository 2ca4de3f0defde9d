-- Stores dead letters as events addressed to the queue that each died in: in waiting for a re-drive, in review, or
-- in history if its own life is over. The verdicts come from death_judge in the relay.
CREATE OR REPLACE FUNCTION outbox.take_dead_letters(
    relay_name text, verdicts jsonb, payloads bytea[], raw_properties bytea[], message_ids text[], content_types text[],
    content_encodings text[], correlation_ids text[], reply_tos text[], types text[], priorities bigint[])
RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off SET enable_nestloop = off SET jit = off AS $$
BEGIN
    WITH letter AS (
        SELECT m.*, v.*, coalesce(nullif(m.given_id, ''), outbox.new_message_id(clock_timestamp())) AS message_id
        FROM (SELECT unnest(payloads), unnest(raw_properties), unnest(message_ids), unnest(content_types),
                     unnest(content_encodings), unnest(correlation_ids), unnest(reply_tos), unnest(types),
                     unnest(priorities), jsonb_array_elements(verdicts))
             AS m (payload, properties, given_id, content_type, content_encoding, correlation_id, reply_to, type,
                   priority, verdict),
             jsonb_to_record(m.verdict) AS v (queue text, cause text, reason text, attempts integer, delay_ms bigint,
                                              died_at bigint, ttl_ms bigint, headers jsonb)
    ), dead AS (
        SELECT l.*, so_far.failures, greatest(l.attempts, so_far.attempts) AS all_attempts,
               nextval('outbox.event_id_seq') AS id, octet_length(l.payload) + octet_length(l.properties) AS size,
               -- The broker does not say how much of a TTL was left. If this database sent the message, it knows.
               CASE WHEN l.ttl_ms IS NOT NULL THEN coalesce(
                   before.expires_at, CASE l.cause WHEN 'expired' THEN now() END,
                   coalesce(to_timestamp(l.died_at), now()) + l.ttl_ms * interval '1 millisecond') END AS expires_at
        FROM letter l
        LEFT JOIN LATERAL (SELECT h.expires_at, CASE WHEN h.properties IS NOT NULL THEN h.failures END AS failures
                           FROM (SELECT * FROM outbox.history WHERE message_id = l.message_id COLLATE "C" OFFSET 0) h
                           WHERE h.properties IS NULL OR h.routing_key = l.queue COLLATE "C"
                           ORDER BY h.settled_at DESC LIMIT 1) before ON true,
        LATERAL (SELECT failures, jsonb_array_length(failures) AS attempts
                 FROM (SELECT coalesce(before.failures, '[]') || jsonb_build_object(
                           'at', now(), 'relay', relay_name, 'cause', l.cause, 'reason', l.reason,
                           'source', 'dead_letter') AS failures) f) so_far
    ), as_event AS (
        SELECT id, now() AS enqueued_at, NULL::timestamptz, expires_at, size, all_attempts, all_attempts - attempts,
               priority, message_id, '', queue, NULL::text, type, content_type, content_encoding, correlation_id,
               reply_to,
               headers, failures, NULL::json, payload, properties
        FROM dead
    ), expired AS (
        INSERT INTO outbox.history SELECT now(), 'expired', relay_name, e.* FROM as_event e WHERE e.expires_at <= now()
    ), retrying AS (
        INSERT INTO outbox.waiting
        SELECT 'retry', now() + d.delay_ms * interval '1 millisecond', NULL, e.* FROM as_event e JOIN dead d USING (id)
        WHERE coalesce(e.expires_at > now(), true) AND d.delay_ms IS NOT NULL
    )
    INSERT INTO outbox.review
    SELECT now(), 'dead_letter', d.cause, d.reason, e.* FROM as_event e JOIN dead d USING (id)
    WHERE coalesce(e.expires_at > now(), true) AND d.delay_ms IS NULL;

    PERFORM outbox.ring();
END
$$;
