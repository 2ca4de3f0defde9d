CREATE OR REPLACE FUNCTION outbox.review_discard(ids bigint[], reason text DEFAULT NULL, actor text DEFAULT NULL)
RETURNS TABLE (id bigint, done boolean, note text)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
#variable_conflict use_column
DECLARE
    acted     bigint[];
    discarded outbox.delivery[];
BEGIN
    PERFORM outbox.lock_lines();

    WITH moved AS (
        DELETE FROM outbox.aside a WHERE a.id = ANY (ids) AND a.review_since IS NOT NULL
        RETURNING a.id, a.message_id, outbox.delivery_of(a) AS d
    ), logged AS (
        INSERT INTO outbox.audit (action, actor, reason, event_id, message_id)
        SELECT 'discard', actor, reason, id, message_id
        FROM (SELECT id, message_id FROM moved
              UNION ALL SELECT id, message_id FROM inbox.review_discard(ids, coalesce(actor, session_user))) gone
        RETURNING event_id
    )
    SELECT ARRAY(TABLE logged), ARRAY(SELECT d FROM moved) INTO acted, discarded;

    PERFORM outbox.discard(discarded, actor);
    RETURN QUERY SELECT * FROM outbox.report(ids, acted, 'not in review');
END
$$;

COMMENT ON FUNCTION outbox.review_discard IS 'Moves events from review to history unpublished, and frees their keys.';
