-- Deletes the originals of edits whose events are gone. Each call looks at the next batch, round and round.
CREATE OR REPLACE FUNCTION outbox.prune_originals() RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET lock_timeout = '100ms' AS $$
DECLARE
    batch bigint[] := ARRAY(SELECT edit_id FROM outbox.original
                            WHERE edit_id > (SELECT checked_edit_id FROM outbox.retention) ORDER BY edit_id LIMIT 1000);
BEGIN
    UPDATE outbox.retention SET checked_edit_id = coalesce(batch[1000], 0)
    WHERE checked_edit_id <> coalesce(batch[1000], 0);

    DELETE FROM outbox.original o
    WHERE o.edit_id = ANY (batch) AND coalesce(
        (SELECT true FROM outbox.message m
         WHERE m.message_id = o.message_id AND m.enqueued_at = o.enqueued_at
           AND (SELECT true FROM outbox.ids_in_use(m.id, m.id) LIMIT 1) LIMIT 1),
        (SELECT true FROM outbox.history_v1 h WHERE h.message_id = o.message_id AND h.enqueued_at = o.enqueued_at LIMIT 1),
        (SELECT true FROM inbox.message i
         WHERE i.message_id = o.message_id AND i.received_at = o.enqueued_at AND i.payload IS NOT NULL LIMIT 1),
        (SELECT true FROM inbox.message i
         WHERE i.id = substring(o.message_id FROM '^inbox-([0-9]{1,18})$')::bigint AND i.payload IS NOT NULL)) IS NULL;
    RETURN FOUND AND cardinality(batch) = 1000;
END
$$;
