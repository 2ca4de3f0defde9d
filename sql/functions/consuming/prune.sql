-- Deletes one batch of each kind of old record, and returns whether there may be more. A keep_payloads_ms of 0 keeps
-- each payload for as long as its message. It gives up on a locked table, since a reload waits for it.
CREATE OR REPLACE FUNCTION inbox.prune(keep_ms bigint, keep_payloads_ms bigint, keep_discarded_ms bigint)
RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET lock_timeout = '1s'
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    batch           CONSTANT integer := 2000;
    cutoff          timestamptz := now() - keep_ms * interval '1 millisecond';
    discarded_since timestamptz := now() - keep_discarded_ms * interval '1 millisecond';
    more            boolean;
BEGIN
    WITH seen AS (
        DELETE FROM inbox.seen WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM inbox.seen WHERE at < cutoff ORDER BY at LIMIT batch FOR UPDATE SKIP LOCKED)) RETURNING 1
    ), tokens AS (
        DELETE FROM inbox.token WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM inbox.token WHERE at < cutoff AND (state <> 'processing' OR expires_at < now())
            ORDER BY at LIMIT batch FOR UPDATE SKIP LOCKED)) RETURNING 1
    ), versions AS (
        DELETE FROM inbox.version WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM inbox.version WHERE at < cutoff ORDER BY at LIMIT batch FOR UPDATE SKIP LOCKED))
        RETURNING 1
    ), discarded AS (
        DELETE FROM inbox.review WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM inbox.review WHERE discarded_at < discarded_since
            ORDER BY discarded_at LIMIT batch FOR UPDATE SKIP LOCKED))
        RETURNING 1
    )
    SELECT batch IN ((SELECT count(*) FROM seen), (SELECT count(*) FROM tokens), (SELECT count(*) FROM versions),
                     (SELECT count(*) FROM discarded))
    INTO more;

    -- Payloads come second, so that no message is rewritten only to be deleted.
    IF inbox.prune_messages(cutoff, discarded_since, batch) THEN
        RETURN true;
    ELSIF keep_payloads_ms > 0 THEN
        more := inbox.prune_payloads(now() - keep_payloads_ms * interval '1 millisecond', discarded_since, batch)
                OR more;
    END IF;

    -- With no workers and no arrivals, nobody else would, and health would not see what is waiting.
    PERFORM inbox.heed_reminders(queue) FROM (SELECT DISTINCT queue FROM inbox.reminder ORDER BY queue) reminded;
    RETURN more;
END
$$;
