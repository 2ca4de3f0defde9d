-- For history.max_size: ends the history in a slot early, and then clears it. A backlog that is being published is
-- left to finish, since carrying it would only take more space.
CREATE OR REPLACE FUNCTION outbox.give_up_slot(s outbox.slot) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    last bigint := (SELECT max(id) FROM outbox.message WHERE slot = s.number);
BEGIN
    IF outbox.forget_receipts(ARRAY(SELECT r.ctid FROM outbox.receipt r WHERE r.block <= outbox.block_of(last)
                                    ORDER BY r.block LIMIT 500)) IS NOT NULL THEN
        RETURN true;
    END IF;
    RETURN outbox.clear_slot(
        s, carry => (SELECT count(*) < 1000 FROM (SELECT FROM outbox.delivery d WHERE d.id <= last AND d.slot = s.number
                                                  ORDER BY d.id LIMIT 1000) due));
END
$$;
