-- Brings discarded messages back into review, each to its old place in its line.
CREATE OR REPLACE FUNCTION inbox.review_restore(ids bigint[]) RETURNS TABLE (id bigint, message_id text)
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    acted    inbox.review[];
    lines    bigint[];
    returned inbox.pending[];
BEGIN
    -- In a statement of its own, so that the next sees an erasure that this one waited for.
    PERFORM FROM inbox.review r WHERE r.id = ANY (ids) FOR UPDATE;
    WITH restored AS (
        UPDATE inbox.review r SET since = now(), discarded_at = NULL, discarded_by = NULL
        WHERE r.id = ANY (ids) AND r.discarded_at IS NOT NULL
          AND (SELECT m.payload IS NOT NULL FROM inbox.message m WHERE m.id = r.message)
        RETURNING r
    )
    SELECT array_agg(restored.r) INTO acted FROM restored;

    lines := ARRAY(SELECT DISTINCT inbox.line_of(m.queue, m.ordering_key) FROM inbox.message m
                   WHERE m.id = ANY (ARRAY(SELECT a.message FROM unnest(acted) a)) AND m.ordering_key IS NOT NULL);

    -- Any wait for a worker comes before the lock that holds up the relay. A line may have begun in between.
    IF lines <> '{}' THEN
        PERFORM inbox.stop_lines(lines);
        PERFORM inbox.lock_arrivals();
        PERFORM inbox.stop_lines(lines);
    END IF;

    WITH back AS (
        INSERT INTO inbox.pending AS p (id, state, attempts, queue, ordering_key, line, failures)
        SELECT m.id, 'review', a.attempts, m.queue, m.ordering_key, inbox.line_of(m.queue, m.ordering_key), a.failures
        FROM unnest(acted) a, LATERAL (SELECT * FROM inbox.message WHERE message.id = a.message OFFSET 0) m
        RETURNING p
    )
    SELECT array_agg(back.p) INTO returned FROM back;

    PERFORM inbox.move_on(returned);
    RETURN QUERY SELECT * FROM inbox.report(acted);
END
$$;
