-- Has the leader drop the events that it has read and not yet sent, and read them afresh.
CREATE OR REPLACE FUNCTION outbox.recall() RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    UPDATE outbox.recall_counter SET recalls = recalls + 1 WHERE singleton;
    PERFORM outbox.ring();
END
$$;
