-- Deletes the first of these receipts, as many as make a batch, and returns the latest time among those. Messages
-- in the ring go with their slot, but those that were carried out of it go now.
CREATE OR REPLACE FUNCTION outbox.forget_receipts(receipts tid[]) RETURNS timestamptz
LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    reached timestamptz;
    kept    bigint[];
BEGIN
    WITH candidate AS (
        SELECT given.tid, k.ids, sum(k.bytes) OVER (ORDER BY given.n) - k.bytes AS bytes_before
        FROM unnest(receipts) WITH ORDINALITY AS given (tid, n),
             LATERAL (SELECT array_agg(m.id) AS ids, coalesce(sum(m.size), 0) AS bytes FROM outbox.message_kept m
                      WHERE m.id = ANY ((SELECT r.ids FROM outbox.receipt r WHERE r.ctid = given.tid)::bigint[])) k
    ), deleted AS (
        DELETE FROM outbox.receipt r
        WHERE r.ctid = ANY (ARRAY(SELECT tid FROM candidate WHERE bytes_before < 32 * 1024 * 1024))
        RETURNING r.settled_at
    )
    SELECT max(settled_at), ARRAY(SELECT unnest(ids) FROM candidate WHERE bytes_before < 32 * 1024 * 1024)
    INTO reached, kept FROM deleted;

    DELETE FROM outbox.message_kept m
    WHERE m.id = ANY (kept) AND (SELECT true FROM outbox.ids_in_use(m.id, m.id) LIMIT 1) IS NULL;
    RETURN reached;
END
$$;
