-- Records that the events in these ranges of ids were published or have expired. The time of the latest enqueue
-- matters because an id could be issued again, and an old confirm must not settle a new event.
--
-- The relay works out since when they were due, on average and at the earliest, which is cheaper there than here.
CREATE OR REPLACE FUNCTION outbox.settle(
    epoch bigint, firsts bigint[], lasts bigint[], latest_enqueue timestamptz, new_outcome text, relay_name text,
    mean_due timestamptz, earliest_due timestamptz)
RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET lock_timeout = '100ms' AS $$
DECLARE
    events integer;
BEGIN
    PERFORM outbox.assert_leader(epoch);

    WITH moved AS (
        DELETE FROM outbox.delivery d
        WHERE d.ctid = ANY (ARRAY(SELECT tid FROM outbox.deliveries_in(firsts, lasts, NULL)
                                  WHERE enqueued_at <= latest_enqueue))
        RETURNING d
    )
    SELECT outbox.write_receipts(array_agg(d), new_outcome, relay_name) INTO events FROM moved;

    IF new_outcome = 'published' THEN
        PERFORM outbox.count_traffic(published => events, total_delay => events * date_part('epoch', now() - mean_due),
                                     max_delay => date_part('epoch', now() - earliest_due));
    ELSE
        PERFORM outbox.count_traffic(expired => events);
    END IF;
END
$$;
