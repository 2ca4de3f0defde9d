CREATE OR REPLACE FUNCTION inbox.begin_effect(
    consumer text, message_id text, timeout interval DEFAULT '5 minutes',
    OUT verdict text, OUT fence bigint, OUT retry_after interval)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
#variable_conflict use_column
BEGIN
    IF timeout IS NULL OR timeout <= '0' THEN
        RAISE invalid_parameter_value USING MESSAGE = 'inbox: timeout must be above zero';
    END IF;

    INSERT INTO inbox.token AS t (consumer, message_id, expires_at)
    VALUES (inbox.required('consumer', begin_effect.consumer), inbox.required('message_id', begin_effect.message_id),
            clock_timestamp() + timeout)
    ON CONFLICT (consumer, message_id) DO UPDATE
    SET state = 'processing', fence = t.fence + 1, expires_at = excluded.expires_at, at = now()
    WHERE t.state = 'failed' OR t.state = 'processing' AND t.expires_at <= clock_timestamp()
    RETURNING 'work', t.fence INTO verdict, fence;

    -- The conflict has locked the row, so it is still there.
    IF NOT FOUND THEN
        SELECT CASE t.state WHEN 'done' THEN 'ack' ELSE 'later' END,
               CASE WHEN t.state <> 'done' THEN greatest(t.expires_at - clock_timestamp(), '0') END
        INTO STRICT verdict, retry_after
        FROM inbox.token t WHERE t.consumer = begin_effect.consumer AND t.message_id = begin_effect.message_id;
    END IF;
END
$$;

COMMENT ON FUNCTION inbox.begin_effect IS
    'For an effect outside the database. The verdict is work (with a fence), ack (it is done) or later (someone is '
    'at it). Commit before working.';
