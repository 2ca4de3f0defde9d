-- Charges each event an attempt, and moves it to waiting for its delay, or to review if it has none.
CREATE OR REPLACE FUNCTION outbox.fail(
    epoch bigint, ids bigint[], stamps timestamptz[], causes text[], reasons text[], delays_ms bigint[],
    relay_name text)
RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET lock_timeout = '100ms' AS $$
BEGIN
    PERFORM outbox.assert_leader(epoch);
    PERFORM outbox.lock_lines();

    UPDATE outbox.event e
    SET attempts = e.attempts + 1,
        failures = coalesce(e.failures, '[]') || jsonb_build_object(
            'at', now(), 'relay', relay_name,
            'cause', causes[width_bucket(e.id, ids)], 'reason', reasons[width_bucket(e.id, ids)])
    WHERE outbox.is_listed(e.id, e.enqueued_at, ids, stamps);

    WITH moved AS (
        DELETE FROM outbox.event e WHERE outbox.is_listed(e.id, e.enqueued_at, ids, stamps) RETURNING e.*
    ), retrying AS (
        INSERT INTO outbox.waiting
        SELECT 'retry', now() + delays_ms[width_bucket(id, ids)] * interval '1 millisecond', NULL, moved.*
        FROM moved WHERE delays_ms[width_bucket(id, ids)] IS NOT NULL
    )
    INSERT INTO outbox.review
    SELECT now(), outbox.source_of(failures), failures -> -1 ->> 'cause', failures -> -1 ->> 'reason', moved.*
    FROM moved WHERE delays_ms[width_bucket(id, ids)] IS NULL;

    PERFORM outbox.count_traffic(failed => cardinality(ids));
END
$$;
