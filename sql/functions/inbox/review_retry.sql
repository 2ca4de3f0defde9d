-- Hands messages in review to the workers again, with a fresh set of attempts, each in its old place in its line.
CREATE OR REPLACE FUNCTION inbox.review_retry(ids bigint[]) RETURNS TABLE (id bigint, message_id text)
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    acted   inbox.review[];
    retried inbox.pending[];
BEGIN
    WITH gone AS (DELETE FROM inbox.review r WHERE r.id = ANY (ids) AND r.discarded_at IS NULL RETURNING r)
    SELECT array_agg(gone.r) INTO acted FROM gone;

    WITH changed AS (
        UPDATE inbox.pending p
        SET state = CASE WHEN p.line IS NULL THEN 'ready' ELSE 'blocked' END,
            due_at = CASE WHEN p.line IS NULL THEN now() END, excused = p.attempts, crashes = 0
        WHERE p.id = ANY (ARRAY(SELECT a.message FROM unnest(acted) a)) RETURNING p
    )
    SELECT array_agg(changed.p) INTO retried FROM changed;

    PERFORM inbox.move_on(retried);
    RETURN QUERY SELECT * FROM inbox.report(acted);
END
$$;
