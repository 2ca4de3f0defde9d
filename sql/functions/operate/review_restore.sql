CREATE OR REPLACE FUNCTION outbox.review_restore(ids bigint[], reason text DEFAULT NULL, actor text DEFAULT NULL)
RETURNS TABLE (id bigint, done boolean, note text)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
#variable_conflict use_column
DECLARE
    acted    bigint[];
    restored outbox.delivery[];
BEGIN
    PERFORM outbox.lock_lines(), outbox.convert_discarded_v1(ids);

    WITH moved AS (
        DELETE FROM outbox.receipt r
        USING outbox.message m
        WHERE m.id = ANY (review_restore.ids) AND num_nonnulls(m.payload, m.payload_bytes) = 1
          AND r.ctid = (SELECT d.ctid FROM outbox.receipt d
                        WHERE d.outcome = 'discarded' AND d.first_id = m.id AND d.enqueued_from = m.enqueued_at)
        RETURNING m.id, m.message_id,
                  ROW(m.id, m.enqueued_at, m.deliver_at, m.expires_at, m.size, r.attempts, r.excused_attempts, m.slot,
                      r.destination, m.exchange, m.routing_key, CASE WHEN m.properties IS NULL THEN m.ordering_key END,
                      r.failures)::outbox.delivery AS d
    ), logged AS (
        INSERT INTO outbox.audit (action, actor, reason, event_id, message_id)
        SELECT 'restore', actor, reason, id, message_id
        FROM (SELECT id, message_id FROM moved
              UNION ALL SELECT id, message_id FROM inbox.review_restore(review_restore.ids)) back
        RETURNING event_id
    )
    SELECT ARRAY(TABLE logged), ARRAY(SELECT d FROM moved) INTO acted, restored;

    PERFORM outbox.put_in_review(restored), outbox.ring();
    RETURN QUERY SELECT * FROM outbox.report(ids, acted, 'not among the discarded events that have a payload');
END
$$;

COMMENT ON FUNCTION outbox.review_restore IS 'Brings discarded or cancelled events back from history into review.';
