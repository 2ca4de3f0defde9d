ALTER TABLE outbox.queue_depth
    ADD declared      boolean NOT NULL DEFAULT false,
    ADD consumed      boolean NOT NULL DEFAULT false,
    ADD dead_letters  boolean NOT NULL DEFAULT false,
    ADD refusal       text,
    ADD storing_since timestamptz,
    ADD store_error   text,
    ADD overflowed_at timestamptz;

COMMENT ON COLUMN outbox.queue_depth.declared IS 'The relay declares it, to refuse messages when it is full.';
COMMENT ON COLUMN outbox.queue_depth.consumed IS 'The relay is set to consume it into this database.';
COMMENT ON COLUMN outbox.queue_depth.dead_letters IS 'It is a dead-letter queue.';
COMMENT ON COLUMN outbox.queue_depth.refusal IS 'Why the broker does not let the relay consume it.';
COMMENT ON COLUMN outbox.queue_depth.storing_since IS 'Since when the relay has been trying to store messages.';
COMMENT ON COLUMN outbox.queue_depth.overflowed_at IS 'When a message that it had pushed out was last found.';
