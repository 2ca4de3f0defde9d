-- Deletes one batch of each kind of old record, and returns NULL when none is left. Unlike history these are found
-- from the head each time, so start_at is only there to match prune_history.
CREATE OR REPLACE FUNCTION inbox.prune(keep_ms bigint, start_at timestamptz) RETURNS timestamptz
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    cutoff  timestamptz := now() - keep_ms * interval '1 millisecond';
    deleted bigint;
BEGIN
    WITH seen AS (
        DELETE FROM inbox.seen WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM inbox.seen WHERE at < cutoff ORDER BY at LIMIT 2000 FOR UPDATE SKIP LOCKED)) RETURNING 1
    ), tokens AS (
        DELETE FROM inbox.token WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM inbox.token WHERE at < cutoff AND (state <> 'processing' OR expires_at < now())
            ORDER BY at LIMIT 2000 FOR UPDATE SKIP LOCKED)) RETURNING 1
    ), versions AS (
        DELETE FROM inbox.version WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM inbox.version WHERE at < cutoff ORDER BY at LIMIT 2000 FOR UPDATE SKIP LOCKED)) RETURNING 1
    ), messages AS (
        -- Ids rise with the time of arrival, which therefore needs no index.
        DELETE FROM inbox.message WHERE received_at < cutoff AND id = ANY (ARRAY(
            SELECT m.id FROM inbox.message m
            WHERE (SELECT true FROM inbox.pending p WHERE p.id = m.id) IS NULL OR m.received_at >= cutoff
            ORDER BY m.id LIMIT 2000))
        RETURNING message_id, received_at
    ), originals AS (
        DELETE FROM outbox.original o USING messages m WHERE o.message_id = m.message_id
            AND o.enqueued_at = m.received_at
    )
    SELECT count(*) INTO deleted FROM (TABLE seen UNION ALL TABLE tokens UNION ALL TABLE versions
                                       UNION ALL SELECT 1 FROM messages) everything;
    RETURN CASE WHEN deleted > 0 THEN greatest(start_at, cutoff) END;
END
$$;
