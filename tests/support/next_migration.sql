-- Stands in for a later release's migration that only adds, and needs the writers out of the way for that.
ALTER TABLE outbox.delivery ADD CONSTRAINT added_later CHECK (size >= 0) NOT VALID;
