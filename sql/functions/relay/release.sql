-- The scheduler's move: makes deliveries of what has fallen due, and returns their ids for the relay to read.
-- ready_keys are keys whose earlier events the relay has finished with.
--
-- A retry keeps its id, and so its place in its key's line.
CREATE OR REPLACE FUNCTION outbox.release(
    epoch bigint, ready_keys text[], max_events integer, max_bytes bigint, relay_name text)
RETURNS SETOF bigint
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET lock_timeout = '100ms' AS $$
DECLARE
    due    bigint[];
    chosen bigint[];
    keys   text[];
    bytes  bigint;
BEGIN
    PERFORM outbox.assert_leader(epoch);
    PERFORM outbox.lock_lines();
    PERFORM outbox.expire_aside(relay_name, max_events);
    PERFORM outbox.advance_lines(ready_keys, at_once => true);

    due := ARRAY(SELECT a.id FROM outbox.aside a WHERE a.due_at <= now()
                 ORDER BY a.due_at, a.id LIMIT max_events FOR UPDATE SKIP LOCKED);

    -- What is due but not first in its line goes on waiting as a follower.
    WITH overtaken AS (
        UPDATE outbox.aside a SET kind = 'follower', due_at = NULL
        WHERE a.id = ANY (due) AND a.id > (SELECT first.id FROM outbox.first_in_line(a.ordering_key) first)
        RETURNING a.id
    )
    SELECT ARRAY(SELECT unnest(due) EXCEPT SELECT id FROM overtaken) INTO due;

    -- A retry goes alone, since it may fail again. A follower's key is moving, so it brings those behind it.
    chosen := ARRAY(
        SELECT candidate.id
        FROM (SELECT run.id, sum(run.size) OVER (ORDER BY head.due_at, head.id, run.id) - run.size AS bytes_before
              FROM outbox.aside head,
                   LATERAL (SELECT head.id, head.size
                            UNION ALL
                            (SELECT a.id, a.size FROM outbox.aside a
                             WHERE head.kind = 'follower' AND a.kind || '' = 'follower' AND a.id + 0 > head.id
                               AND a.ordering_key BETWEEN head.ordering_key AND head.ordering_key
                             ORDER BY a.ordering_key, a.id LIMIT max_events / greatest(cardinality(due), 1) - 1)) run
              WHERE head.id = ANY (due)) candidate
        WHERE candidate.bytes_before < max_bytes);
    chosen := chosen || outbox.lift_holds(greatest(max_events - cardinality(chosen), 1), max_bytes);

    WITH moved AS (
        DELETE FROM outbox.aside a WHERE a.id = ANY (chosen) RETURNING outbox.delivery_of(a) AS d
    ), inserted AS (
        INSERT INTO outbox.delivery SELECT (d).* FROM moved RETURNING id, ordering_key, size
    )
    SELECT coalesce(array_agg(id), '{}'), array_agg(ordering_key), coalesce(sum(size), 0) INTO chosen, keys, bytes
    FROM inserted;
    PERFORM outbox.advance_lines(keys, at_once => false);

    -- Scheduled events keep a share, however many retries are due.
    chosen := chosen || outbox.release_scheduled(greatest(max_events - cardinality(chosen), max_events / 4, 1),
                                                 greatest(max_bytes - bytes, max_bytes / 4, 1));
    RETURN QUERY SELECT unnest(chosen) ORDER BY 1;
END
$$;
