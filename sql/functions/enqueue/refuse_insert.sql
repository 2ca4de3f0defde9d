-- A view's trigger does not fire in a replica's session, and the row would vanish. See triggers.sql.
CREATE OR REPLACE FUNCTION outbox.refuse_insert() RETURNS bigint
LANGUAGE plpgsql AS $$
BEGIN
    RAISE object_not_in_prerequisite_state USING
        MESSAGE = 'outbox: INSERT and COPY into outbox.event need a trigger, which session_replication_role = replica '
                  'turns off',
        HINT = 'Call outbox.enqueue, which works in any session.';
END
$$;
