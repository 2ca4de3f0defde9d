-- Sets events aside, uncharged, because their route is on hold, or because their key is stuck or has more than its
-- share of the relay's window.
CREATE OR REPLACE FUNCTION outbox.park(epoch bigint, ids bigint[], stamps timestamptz[]) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET lock_timeout = '100ms' AS $$
DECLARE
    keys text[];
BEGIN
    PERFORM outbox.assert_leader(epoch);
    PERFORM outbox.lock_lines();

    WITH moved AS (
        DELETE FROM outbox.delivery d WHERE outbox.is_listed(d.id, d.enqueued_at, ids, stamps) RETURNING d.*
    ), parked AS (
        -- An event without a key is here for a hold. If that has been lifted since, it is due at once.
        INSERT INTO outbox.aside
        SELECT moved.*, CASE WHEN hold.id IS NULL THEN 'follower' ELSE 'held' END,
               CASE WHEN hold.id IS NULL AND moved.ordering_key IS NULL THEN now() END, hold.id
        FROM moved LEFT JOIN LATERAL outbox.hold_on(moved.exchange, moved.routing_key, moved.id) hold ON true
        RETURNING ordering_key
    )
    SELECT array_agg(ordering_key) INTO keys FROM parked;

    PERFORM outbox.advance_lines(keys, at_once => false);
END
$$;
