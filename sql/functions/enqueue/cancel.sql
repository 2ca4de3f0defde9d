-- The relay touches only what is due, so this takes no lock that the relay might hold.
CREATE OR REPLACE FUNCTION outbox.cancel(message_id text, reason text DEFAULT NULL) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
#variable_conflict use_column
BEGIN
    -- An event of this very transaction has not been moved to waiting yet.
    PERFORM outbox.schedule(e.id) FROM outbox.event e
    WHERE e.message_id = cancel.message_id AND e.deliver_at > clock_timestamp();

    WITH moved AS (
        DELETE FROM outbox.waiting w
        WHERE w.message_id = cancel.message_id AND w.kind = 'scheduled' AND w.deliver_at > clock_timestamp()
        RETURNING w.*
    ), settled AS (
        INSERT INTO outbox.history
        SELECT now(), 'discarded', session_user, id, enqueued_at, deliver_at, expires_at, size, attempts,
               excused_attempts, priority, message_id, exchange, routing_key, ordering_key, type, content_type,
               content_encoding, correlation_id, reply_to, headers, failures, payload, payload_bytes, properties
        FROM moved
    )
    INSERT INTO outbox.audit (action, reason, event_id, message_id) SELECT 'cancel', reason, id, message_id FROM moved;
    RETURN FOUND;
END
$$;

COMMENT ON FUNCTION outbox.cancel IS
    'Discards an event whose deliver_at has not come, with the caller''s transaction. Returns false if there is none.';
