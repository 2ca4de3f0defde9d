-- The fence at the start of each write by the relay. The lock comes first: a write either sees the new
-- epoch and fails, or is found by evict_former_terms.
CREATE OR REPLACE FUNCTION outbox.assert_leader(my_epoch bigint) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock_shared(outbox.lock_id('term'));
    -- A relay that froze before its COMMIT lets go even if its successor may not terminate it.
    SET LOCAL idle_in_transaction_session_timeout = '5s';
    PERFORM outbox.assert_epoch(my_epoch);
END
$$;
