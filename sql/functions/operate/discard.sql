-- Settles deliveries that the caller has just deleted, holding lock_lines, and lets their keys move on.
CREATE OR REPLACE FUNCTION outbox.discard(deliveries outbox.delivery[], actor text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM outbox.write_receipts(deliveries, 'discarded', coalesce(actor, session_user)),
            outbox.advance_lines(ARRAY(SELECT d.ordering_key FROM unnest(deliveries) d), at_once => true),
            outbox.ring();
END
$$;
