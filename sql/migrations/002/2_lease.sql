-- No table has rows in a new installation, so that a dump of data alone can be restored into one.
ALTER TABLE outbox.lease DROP epoch, ADD vacant_since timestamptz;
DELETE FROM outbox.lease WHERE vhost IS NULL;
UPDATE outbox.lease SET relay_id = NULL;
DELETE FROM outbox.recall_counter;
ALTER TABLE outbox.migration DROP CONSTRAINT migration_pkey, REPLICA IDENTITY FULL;

COMMENT ON TABLE outbox.lease IS 'Which relay publishes, and to which vhost.';
COMMENT ON TABLE outbox.migration IS 'When each migration was applied. The version itself is in outbox.installed.';
