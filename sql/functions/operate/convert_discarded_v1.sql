-- Gives events that were discarded before schema version 2 a message and a receipt, so that they can be restored.
CREATE OR REPLACE FUNCTION outbox.convert_discarded_v1(of_ids bigint[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    WITH moved AS (
        DELETE FROM outbox.history_v1 h
        WHERE h.outcome = 'discarded' AND h.id = ANY (of_ids) AND num_nonnulls(h.payload, h.payload_bytes) = 1
        RETURNING h.*
    ), stored AS (
        INSERT INTO outbox.message
        SELECT id, enqueued_at, deliver_at, expires_at, size, priority, 8, properties IS NOT NULL, message_id, exchange,
               routing_key, ordering_key, type, content_type, content_encoding, correlation_id, reply_to, headers::json,
               payload, payload_bytes, properties
        FROM moved
    )
    INSERT INTO outbox.receipt
    SELECT settled_at, id, outbox.block_of(id), enqueued_at, enqueued_at, attempts, excused_attempts, 'default', outcome,
           settled_by, failures, ARRAY[id]
    FROM moved;
END
$$;
