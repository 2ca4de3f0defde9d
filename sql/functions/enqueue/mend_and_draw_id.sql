CREATE OR REPLACE FUNCTION outbox.mend_and_draw_id() RETURNS bigint
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM outbox.mend_ids(trust_mark => true);
    RETURN outbox.next_id();
END
$$;
