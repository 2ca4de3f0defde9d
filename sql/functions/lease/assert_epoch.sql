CREATE OR REPLACE FUNCTION outbox.assert_epoch(my_epoch bigint) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF pg_sequence_last_value('outbox.epoch') IS DISTINCT FROM my_epoch THEN
        RAISE SQLSTATE 'OB001' USING MESSAGE = 'another relay has taken over, or the sequences were reset';
    END IF;
END
$$;
