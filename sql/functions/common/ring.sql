-- Wakes the relay when this transaction commits, if it is asleep.
--
-- NOTIFY holds a cluster-wide lock through the commit's disk flush, so it must stay rare. The relay holds
-- the bell's lock exclusively only while it sleeps; a writer that gets a share of it stays silent, and
-- keeps the relay from falling asleep until the commit is visible.
CREATE OR REPLACE FUNCTION outbox.ring() RETURNS boolean
LANGUAGE sql
RETURN CASE WHEN pg_try_advisory_xact_lock_shared(outbox.lock_id('bell')) THEN false
            ELSE pg_notify('outbox_relay', '') IS NOT NULL END;
