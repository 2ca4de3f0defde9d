-- Stands in for a later release's migration that only adds.
ALTER TABLE outbox.event ADD COLUMN added_later text;
ALTER TABLE outbox.waiting ADD COLUMN added_later text;
ALTER TABLE outbox.review ADD COLUMN added_later text;
ALTER TABLE outbox.history ADD COLUMN added_later text;
