-- Serialises the moves that change a key's line: its rows in outbox.aside. Without it, parking B
-- behind A while an operator discards A would strand B. Enqueuing never takes this lock.
CREATE OR REPLACE FUNCTION outbox.lock_lines() RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    -- An older snapshot would not show what the previous holder did.
    IF current_setting('transaction_isolation') <> 'read committed' THEN
        RAISE invalid_transaction_state USING
            MESSAGE = 'outbox: this action needs a READ COMMITTED transaction',
            HINT = 'Start it with BEGIN ISOLATION LEVEL READ COMMITTED.';
    END IF;
    PERFORM pg_advisory_xact_lock(outbox.lock_id('lines'));
END
$$;
