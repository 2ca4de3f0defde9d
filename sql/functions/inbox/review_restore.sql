-- Brings discarded messages back into review, each to its old place in its line.
CREATE OR REPLACE FUNCTION inbox.review_restore(ids bigint[]) RETURNS TABLE (id bigint, message_id text)
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    acted inbox.review[];
    keyed inbox.pending[];
BEGIN
    WITH restored AS (
        UPDATE inbox.review r SET since = now(), discarded_at = NULL, discarded_by = NULL
        WHERE r.id = ANY (ids) AND r.discarded_at IS NOT NULL
          AND (SELECT m.payload IS NOT NULL FROM inbox.message m WHERE m.id = r.message FOR SHARE)
        RETURNING r
    )
    SELECT array_agg(restored.r) INTO acted FROM restored;

    WITH back AS (
        INSERT INTO inbox.pending AS p (id, state, attempts, queue, ordering_key, failures)
        SELECT m.id, 'review', a.attempts, m.queue, m.ordering_key, a.failures
        FROM unnest(acted) a, LATERAL (SELECT * FROM inbox.message WHERE message.id = a.message OFFSET 0) m
        RETURNING p
    )
    SELECT array_agg(back.p) INTO keyed FROM back WHERE (back.p).ordering_key IS NOT NULL;

    -- The message behind each gives up its turn, and its lease if it is out. It is rewritten even if it is blocked
    -- already, so that a transaction which cannot see the restored one cannot make it due either.
    IF keyed IS NOT NULL THEN
        PERFORM inbox.lock_arrivals();
        UPDATE inbox.pending p
        SET state = CASE p.state WHEN 'review' THEN 'review' ELSE 'blocked' END, due_at = NULL,
            excused = p.excused + (p.state = 'taken')::integer
        WHERE p.id = ANY (ARRAY(
            SELECT (SELECT n.id FROM inbox.pending n
                    WHERE (n.ordering_key, n.queue, n.id) > (b.ordering_key, b.queue, b.id)
                      AND n.ordering_key <= b.ordering_key AND n.queue <= b.queue
                    ORDER BY n.ordering_key, n.queue, n.id LIMIT 1 FOR UPDATE)
            FROM unnest(keyed) b));
    END IF;
    RETURN QUERY SELECT * FROM inbox.report(acted);
END
$$;
