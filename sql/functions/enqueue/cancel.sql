-- The relay touches only what is due, so this takes no lock that the relay might hold.
CREATE OR REPLACE FUNCTION outbox.cancel(message_id text, reason text DEFAULT NULL) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    cancelled outbox.delivery[];
BEGIN
    WITH moved AS (
        DELETE FROM outbox.scheduled s
        WHERE s.id = ANY (ARRAY(SELECT m.id FROM outbox.message m WHERE m.message_id = cancel.message_id))
          AND s.deliver_at > clock_timestamp()
        RETURNING s.*
    ), logged AS (
        INSERT INTO outbox.audit (action, reason, event_id, message_id)
        SELECT 'cancel', cancel.reason, moved.id, cancel.message_id FROM moved
    )
    SELECT array_agg(ROW(moved.*)::outbox.delivery) INTO cancelled FROM moved;
    IF cancelled IS NULL AND NOT EXISTS (SELECT FROM pg_class WHERE oid = 'outbox.scheduled'::regclass) THEN
        RAISE serialization_failure USING MESSAGE = 'outbox: the schema was upgraded after this transaction began',
            HINT = 'Try the transaction again.';
    END IF;
    RETURN outbox.write_receipts(cancelled, 'discarded', session_user) > 0;
END
$$;

COMMENT ON FUNCTION outbox.cancel IS
    'Discards an event whose deliver_at has not come, with the caller''s transaction. Returns false if there is none.';
