-- Charges each event an attempt, and sets it aside for its delay, or for review if it has none.
CREATE OR REPLACE FUNCTION outbox.fail(
    epoch bigint, ids bigint[], stamps timestamptz[], causes text[], reasons text[], delays_ms bigint[],
    relay_name text)
RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET lock_timeout = '100ms' AS $$
DECLARE
    given_up outbox.delivery[];
BEGIN
    PERFORM outbox.assert_leader(epoch);
    PERFORM outbox.lock_lines();

    UPDATE outbox.delivery d
    SET attempts = d.attempts + 1,
        failures = coalesce(d.failures, '[]') || jsonb_build_object(
            'at', now(), 'relay', relay_name,
            'cause', causes[width_bucket(d.id, ids)], 'reason', reasons[width_bucket(d.id, ids)])
    WHERE outbox.is_listed(d.id, d.enqueued_at, ids, stamps);

    WITH moved AS (
        DELETE FROM outbox.delivery d WHERE outbox.is_listed(d.id, d.enqueued_at, ids, stamps)
        RETURNING d, delays_ms[width_bucket(d.id, ids)] AS delay_ms
    ), retrying AS (
        INSERT INTO outbox.aside
        SELECT (d).*, 'retry', now() + delay_ms * interval '1 millisecond' FROM moved WHERE delay_ms IS NOT NULL
    )
    SELECT array_agg(d) INTO given_up FROM moved WHERE delay_ms IS NULL;

    PERFORM outbox.put_in_review(given_up), outbox.count_traffic(failed => cardinality(ids));
END
$$;
