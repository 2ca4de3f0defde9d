-- Moves events that were published or have expired to history.
--
-- The relay works out since when they were due, on average and at the earliest. Doing so here would make
-- the move a third dearer.
CREATE OR REPLACE FUNCTION outbox.settle(
    epoch bigint, ids bigint[], stamps timestamptz[], new_outcome text, relay_name text, mean_due timestamptz,
    earliest_due timestamptz)
RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET lock_timeout = '100ms' AS $$
DECLARE
    events    bigint;
    published integer := (new_outcome = 'published')::integer;
BEGIN
    PERFORM outbox.assert_leader(epoch);

    WITH moved AS (DELETE FROM outbox.event e WHERE outbox.is_listed(e.id, e.enqueued_at, ids, stamps) RETURNING e.*)
    INSERT INTO outbox.history
    SELECT now(), new_outcome, relay_name, id, enqueued_at, deliver_at, expires_at, size, attempts + published,
           excused_attempts, priority, message_id, exchange, routing_key, ordering_key, type, content_type,
           content_encoding, correlation_id, reply_to, headers, failures, payload, payload_bytes, properties
    FROM moved;
    GET DIAGNOSTICS events = ROW_COUNT;

    IF published = 1 THEN
        PERFORM outbox.count_traffic(published => events, total_delay => events * date_part('epoch', now() - mean_due),
                                     max_delay => date_part('epoch', now() - earliest_due));
    ELSE
        PERFORM outbox.count_traffic(expired => events);
    END IF;
END
$$;
