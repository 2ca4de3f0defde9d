CREATE OR REPLACE FUNCTION outbox.hold_is_over(hold outbox.hold) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN hold.lifted
        OR (hold.reason = 'stalled' AND NOT EXISTS (SELECT FROM outbox.delivery WHERE id = hold.probe_id));
END
$$;
