-- Records the outcome of deliveries that the caller has just deleted, and returns their number. Those that went the
-- same way share a receipt.
CREATE OR REPLACE FUNCTION outbox.write_receipts(settled outbox.delivery[], new_outcome text, by_whom text)
RETURNS integer
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO outbox.receipt
    SELECT now(), min(d.id), outbox.block_of(d.id), min(d.enqueued_at), max(d.enqueued_at),
           d.attempts + (new_outcome = 'published')::integer, d.excused_attempts, d.destination, new_outcome, by_whom,
           d.failures, array_agg(d.id)
    FROM unnest(settled) d
    GROUP BY outbox.block_of(d.id), d.destination, d.attempts, d.excused_attempts, d.failures,
             CASE WHEN new_outcome = 'discarded' THEN d.id END;
    RETURN coalesce(cardinality(settled), 0);
END
$$;
