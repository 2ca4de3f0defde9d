CREATE OR REPLACE FUNCTION outbox.pause(exchange text DEFAULT NULL, reason text DEFAULT NULL, actor text DEFAULT NULL)
RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM outbox.check_name('exchange', exchange), outbox.lock_lines();
    IF EXISTS (SELECT FROM outbox.hold h
               WHERE h.reason = 'paused' AND NOT h.lifted AND h.exchange IS NOT DISTINCT FROM pause.exchange) THEN
        RETURN false;
    END IF;

    INSERT INTO outbox.hold (reason, exchange, held_by, note)
    VALUES ('paused', exchange, coalesce(actor, session_user), reason);
    INSERT INTO outbox.audit (action, actor, reason, detail)
    VALUES ('pause', actor, reason, jsonb_build_object('exchange', exchange));
    PERFORM outbox.recall();
    RETURN true;
END
$$;

COMMENT ON FUNCTION outbox.pause IS
    'Stops publishing to one exchange, or to all, until outbox.resume. Returns false if it was paused already.';
