CREATE OR REPLACE FUNCTION outbox.resume(exchange text DEFAULT NULL, reason text DEFAULT NULL, actor text DEFAULT NULL)
RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM outbox.lock_lines();
    IF exchange IS NOT NULL AND EXISTS (SELECT FROM outbox.hold h WHERE h.exchange IS NULL AND NOT h.lifted) THEN
        RAISE invalid_parameter_value USING MESSAGE = 'outbox: everything is paused, not just this exchange',
            HINT = 'Pause the exchanges that are to stay paused, then resume without naming one.';
    END IF;

    UPDATE outbox.hold h SET lifted = true
    WHERE h.reason = 'paused' AND NOT h.lifted AND h.exchange IS NOT DISTINCT FROM resume.exchange;
    IF NOT FOUND THEN
        RETURN false;
    END IF;

    INSERT INTO outbox.audit (action, actor, reason, detail)
    VALUES ('resume', actor, reason, jsonb_build_object('exchange', exchange));
    PERFORM outbox.ring();
    RETURN true;
END
$$;

COMMENT ON FUNCTION outbox.resume IS
    'Ends the pause of one exchange, or the pause of everything. Returns false if there was no such pause.';
