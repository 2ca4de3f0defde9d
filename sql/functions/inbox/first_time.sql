CREATE OR REPLACE FUNCTION inbox.first_time(consumer text, message_id text) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    INSERT INTO inbox.seen (consumer, message_id)
    VALUES (inbox.required('consumer', consumer), inbox.required('message_id', message_id)) ON CONFLICT DO NOTHING;
    RETURN FOUND;
END
$$;

COMMENT ON FUNCTION inbox.first_time IS
    'True once for each consumer and message id. Call it in the transaction that makes the business change.';
