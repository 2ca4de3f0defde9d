-- Moves events that were published or have expired to history.
CREATE OR REPLACE FUNCTION outbox.settle(
    epoch bigint, ids bigint[], stamps timestamptz[], new_outcome text, relay_name text)
RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
BEGIN
    PERFORM outbox.assert_leader(epoch);

    WITH moved AS (DELETE FROM outbox.event e WHERE outbox.is_listed(e.id, e.enqueued_at, ids, stamps) RETURNING e.*)
    INSERT INTO outbox.history
    SELECT now(), new_outcome, relay_name, id, enqueued_at, deliver_at, expires_at, size,
           attempts + (new_outcome = 'published')::integer, excused_attempts, priority, message_id, exchange,
           routing_key, ordering_key, type, content_type, content_encoding, correlation_id, reply_to, headers,
           failures, payload, payload_bytes
    FROM moved;
END
$$;
