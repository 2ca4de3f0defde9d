-- Holds back the destination of an event whose confirm is overdue, so that it cannot fill the relay's
-- window or jam its connection. The event stays where it is, as the probe.
CREATE OR REPLACE FUNCTION outbox.stall(epoch bigint, event_id bigint, relay_name text) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET lock_timeout = '500ms' AS $$
BEGIN
    PERFORM outbox.assert_leader(epoch);

    INSERT INTO outbox.hold (reason, exchange, routing_key, probe_id, held_by)
    SELECT 'stalled', e.exchange, e.routing_key, e.id, relay_name FROM outbox.delivery e
    WHERE e.id = event_id
      AND NOT EXISTS (SELECT FROM outbox.hold h
                      WHERE h.exchange = e.exchange AND h.routing_key = e.routing_key AND h.reason = 'stalled'
                        AND NOT h.lifted);
END
$$;
