-- One with no failures was cancelled, and has been restored.
CREATE OR REPLACE FUNCTION outbox.put_in_review(deliveries outbox.delivery[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO outbox.aside
    SELECT d.*, 'review', NULL, NULL, now(),
           (SELECT m.message_id FROM outbox.message_of(d.id, d.slot, d.enqueued_at) m), outbox.source_of(d.failures),
           coalesce(d.failures -> -1 ->> 'cause', 'cancelled'),
           coalesce(d.failures -> -1 ->> 'reason', 'cancelled before it was due')
    FROM unnest(deliveries) d;
END
$$;
