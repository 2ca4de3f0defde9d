-- Gives the leader a new epoch for a new connection. Statements from its own earlier connections, which
-- may still be on their way, are then fenced like those of any former leader.
CREATE OR REPLACE FUNCTION outbox.begin_term(me uuid) RETURNS bigint
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET lock_timeout = '500ms' AS $$
BEGIN
    PERFORM FROM outbox.lease WHERE relay_id = me FOR UPDATE;
    IF NOT FOUND THEN
        RAISE SQLSTATE 'OB001' USING MESSAGE = 'another relay has taken over';
    END IF;
    PERFORM outbox.mend_sequences();
    RETURN outbox.new_epoch();
END
$$;
