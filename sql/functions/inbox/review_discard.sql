-- Gives messages in review up, and frees their keys.
CREATE OR REPLACE FUNCTION inbox.review_discard(ids bigint[], actor text) RETURNS TABLE (id bigint, message_id text)
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    acted inbox.review[];
BEGIN
    WITH discarded AS (
        UPDATE inbox.review r SET discarded_at = now(), discarded_by = coalesce(actor, session_user)
        WHERE r.id = ANY (ids) AND r.discarded_at IS NULL RETURNING r
    )
    SELECT array_agg(discarded.r) INTO acted FROM discarded;

    PERFORM inbox.withdraw(ARRAY(SELECT a.message FROM unnest(acted) a));
    RETURN QUERY SELECT * FROM inbox.report(acted);
END
$$;
