CREATE OR REPLACE VIEW outbox.relays AS
SELECT r.name,
       CASE WHEN r.last_seen < now() - interval '6 seconds'
                 OR NOT r.pooled AND outbox.lock_id(r.id::text) NOT IN (
                     SELECT (l.classid::bigint << 32) | l.objid::bigint FROM pg_locks l WHERE l.locktype = 'advisory')
                 THEN 'gone'
            WHEN r.id = (SELECT relay_id FROM outbox.lease) THEN 'leader'
            ELSE 'standby'
       END AS role,
       r.version, r.started_at, r.last_seen, r.broker_state, r.broker_since, r.broker_detail, r.pooled
FROM outbox.relay r;

COMMENT ON VIEW outbox.relays IS 'Each running relay, and for a day each that ended without saying so.';
COMMENT ON COLUMN outbox.relays.role IS 'leader, standby or gone';
COMMENT ON COLUMN outbox.relays.broker_state IS 'connecting, connected, blocked (by an alarm) or unreachable';
COMMENT ON COLUMN outbox.relays.broker_detail IS 'The broker''s address, the alarm, or the error.';
COMMENT ON COLUMN outbox.relays.pooled IS 'It reaches the database through a pooler, and so polls.';
