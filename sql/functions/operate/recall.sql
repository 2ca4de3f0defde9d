-- Has the leader drop the events that it has read and not yet sent, and read them afresh.
CREATE OR REPLACE FUNCTION outbox.recall() RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    -- Any number that it has not had before will do, and this one does not start again when the table is emptied.
    INSERT INTO outbox.recall_counter (recalls) VALUES (pg_current_xact_id()::text::bigint)
    ON CONFLICT (singleton) DO UPDATE SET recalls = excluded.recalls;
    PERFORM outbox.ring();
END
$$;
