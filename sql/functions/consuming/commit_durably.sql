-- The relay acknowledges after this commit, and the broker then forgets the messages.
CREATE OR REPLACE FUNCTION outbox.commit_durably() RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF current_setting('synchronous_commit') = 'off' THEN
        SET LOCAL synchronous_commit = local;
    END IF;
END
$$;
