-- Moves waiting events whose life is over to history. The caller holds lock_lines.
CREATE OR REPLACE FUNCTION outbox.expire_waiting(relay_name text, max_events integer, max_bytes bigint) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    keys   text[];
    events bigint;
BEGIN
    WITH candidate AS (
        SELECT w.id, w.size FROM outbox.waiting w WHERE w.expires_at <= now()
        ORDER BY w.expires_at LIMIT max_events FOR UPDATE SKIP LOCKED
    ), moved AS (
        DELETE FROM outbox.waiting w
        WHERE w.id = ANY (ARRAY(
            SELECT c.id FROM (SELECT id, sum(size) OVER (ROWS UNBOUNDED PRECEDING) - size AS bytes_before
                              FROM candidate) c
            WHERE c.bytes_before < max_bytes))
        RETURNING w.*
    ), settled AS (
        INSERT INTO outbox.history
        SELECT now(), 'expired', relay_name, id, enqueued_at, deliver_at, expires_at, size, attempts,
               excused_attempts, priority, message_id, exchange, routing_key, ordering_key, type, content_type,
               content_encoding, correlation_id, reply_to, headers, failures, payload, payload_bytes, properties
        FROM moved
    )
    SELECT array_agg(ordering_key), count(*) INTO keys, events FROM moved;

    IF events > 0 THEN
        PERFORM outbox.advance_lines(keys, at_once => true), outbox.count_traffic(expired => events);
    END IF;
END
$$;
