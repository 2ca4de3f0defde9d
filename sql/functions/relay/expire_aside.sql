-- Settles events that are set aside and whose life is over. The caller holds lock_lines.
CREATE OR REPLACE FUNCTION outbox.expire_aside(relay_name text, max_events integer) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    expired outbox.delivery[];
    keys    text[];
BEGIN
    WITH moved AS (
        DELETE FROM outbox.aside a
        WHERE a.ctid = ANY (ARRAY(SELECT ctid FROM outbox.aside WHERE expires_at <= now() AND kind <> 'review'
                                  ORDER BY expires_at LIMIT max_events FOR UPDATE SKIP LOCKED))
        RETURNING a, a.ordering_key
    )
    SELECT array_agg(outbox.delivery_of(a)), array_agg(ordering_key) INTO expired, keys FROM moved;

    IF expired IS NOT NULL THEN
        PERFORM outbox.advance_lines(keys, at_once => true),
                outbox.count_traffic(expired => outbox.write_receipts(expired, 'expired', relay_name));
    END IF;
END
$$;
