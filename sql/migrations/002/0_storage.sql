-- breaking
--
-- An event is written once, as a message. What changes afterwards is a narrow row beside it, which is in exactly
-- one of scheduled, delivery and aside until a receipt takes its place.

CREATE TABLE outbox.message (
    id               bigint NOT NULL,
    enqueued_at      timestamptz NOT NULL,
    deliver_at       timestamptz,
    expires_at       timestamptz,
    size             integer NOT NULL,
    priority         integer,
    slot             smallint NOT NULL,
    is_copy          boolean NOT NULL DEFAULT false,
    message_id       text COLLATE "C" NOT NULL,
    exchange         text COLLATE "C" NOT NULL,
    routing_key      text COLLATE "C" NOT NULL,
    ordering_key     text COLLATE "C",
    type             text,
    content_type     text,
    content_encoding text,
    correlation_id   text,
    reply_to         text,
    headers          json,
    payload          json,
    payload_bytes    bytea,
    properties       bytea
) PARTITION BY LIST (slot);
CREATE INDEX ON outbox.message (message_id);
-- Keys come in no order, so a B-tree would log a whole page for most events. Vacuum fills this one in, in bulk.
-- The planner believes that it narrows a search only if one of its columns follows the table's order, hence the id.
CREATE INDEX ON outbox.message
    USING brin (ordering_key text_bloom_ops (n_distinct_per_range = 400, false_positive_rate = 0.001), id)
    WITH (pages_per_range = 12) WHERE ordering_key IS NOT NULL;

-- The default, pglz, takes 20 ms for a megabyte.
IF (SELECT 'lz4' = ANY (enumvals) FROM pg_settings WHERE name = 'default_toast_compression') THEN
    ALTER TABLE outbox.message ALTER payload SET COMPRESSION lz4, ALTER payload_bytes SET COMPRESSION lz4;
END IF;

-- pg_restore --clean fails on a primary key that partitions inherit.
CREATE TABLE outbox.message_0 PARTITION OF outbox.message (PRIMARY KEY (id)) FOR VALUES IN (0);
CREATE TABLE outbox.message_1 PARTITION OF outbox.message (PRIMARY KEY (id)) FOR VALUES IN (1);
CREATE TABLE outbox.message_2 PARTITION OF outbox.message (PRIMARY KEY (id)) FOR VALUES IN (2);
CREATE TABLE outbox.message_3 PARTITION OF outbox.message (PRIMARY KEY (id)) FOR VALUES IN (3);
CREATE TABLE outbox.message_4 PARTITION OF outbox.message (PRIMARY KEY (id)) FOR VALUES IN (4);
CREATE TABLE outbox.message_5 PARTITION OF outbox.message (PRIMARY KEY (id)) FOR VALUES IN (5);
CREATE TABLE outbox.message_6 PARTITION OF outbox.message (PRIMARY KEY (id)) FOR VALUES IN (6);
CREATE TABLE outbox.message_7 PARTITION OF outbox.message (PRIMARY KEY (id)) FOR VALUES IN (7);
CREATE TABLE outbox.message_kept PARTITION OF outbox.message (PRIMARY KEY (id)) FOR VALUES IN (8);

-- Truncating an empty tail would lock writers out.
FOR slot IN 0..7 LOOP
    EXECUTE format('ALTER TABLE outbox.message_%s SET (autovacuum_vacuum_insert_scale_factor = 0, '
                   'autovacuum_vacuum_insert_threshold = 50000, vacuum_truncate = off, toast.vacuum_truncate = off)',
                   slot);
    EXECUTE format('COMMENT ON TABLE outbox.message_%s IS %L', slot, 'A slot in the ring of outbox.message.');
END LOOP;

COMMENT ON TABLE outbox.message IS 'What was enqueued. Read it through outbox.event, waiting, review and history.';
COMMENT ON TABLE outbox.message_kept IS 'Messages that were still needed when their slot was emptied.';
COMMENT ON COLUMN outbox.message.size IS 'Bytes of payload and headers.';
COMMENT ON COLUMN outbox.message.is_copy IS 'It repeats an earlier event: it is a replay, or a dead letter.';
COMMENT ON COLUMN outbox.message.payload IS 'With payload_bytes also NULL, the event was erased.';
COMMENT ON COLUMN outbox.message.properties IS 'Of a dead letter: its properties as AMQP carried them, to send again.';

CREATE TABLE outbox.delivery (
    id               bigint NOT NULL,
    enqueued_at      timestamptz NOT NULL,
    deliver_at       timestamptz,
    expires_at       timestamptz,
    size             integer NOT NULL,
    attempts         integer NOT NULL DEFAULT 0,
    excused_attempts integer NOT NULL DEFAULT 0,
    slot             smallint NOT NULL,
    destination      text COLLATE "C" NOT NULL DEFAULT 'default',
    exchange         text COLLATE "C" NOT NULL,
    routing_key      text COLLATE "C" NOT NULL,
    ordering_key     text COLLATE "C",
    failures         jsonb,
    PRIMARY KEY (id, destination)
) WITH (
    -- A queue is mostly dead rows, so vacuum by their number and not by their share.
    autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 50000,
    autovacuum_vacuum_cost_delay = 1, vacuum_truncate = off, toast.vacuum_truncate = off
);

COMMENT ON TABLE outbox.delivery IS 'The messages to publish now. Every row here is undelivered.';
COMMENT ON COLUMN outbox.delivery.slot IS 'Where the message was written. If it is not there, it is in message_kept.';
COMMENT ON COLUMN outbox.delivery.excused_attempts IS
    'Attempts made before the latest retry from review. They do not count against retry.max_attempts.';
COMMENT ON COLUMN outbox.delivery.failures IS 'Every failed attempt, oldest first. See outbox.attempt.';

CREATE TABLE outbox.scheduled (
    LIKE outbox.delivery INCLUDING DEFAULTS,
    PRIMARY KEY (id, destination)
) WITH (vacuum_truncate = off, toast.vacuum_truncate = off);
CREATE INDEX scheduled_due ON outbox.scheduled (deliver_at, id);

COMMENT ON TABLE outbox.scheduled IS 'Deliveries before their deliver_at. They are not yet in their key''s line.';

CREATE TABLE outbox.aside (
    LIKE outbox.delivery INCLUDING DEFAULTS,
    kind         text NOT NULL CHECK (kind IN ('retry', 'follower', 'held', 'review')),
    due_at       timestamptz,
    hold_id      bigint,
    review_since timestamptz,
    message_id   text COLLATE "C",
    source       text,
    cause        text,
    last_error   text,
    PRIMARY KEY (id, destination)
) WITH (
    autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_threshold = 5000,
    vacuum_truncate = off, toast.vacuum_truncate = off
);
CREATE INDEX aside_kind ON outbox.aside (kind, id);
CREATE INDEX aside_line ON outbox.aside (ordering_key, id) WHERE ordering_key IS NOT NULL;
CREATE INDEX aside_failed ON outbox.aside (ordering_key, id)
    WHERE ordering_key IS NOT NULL AND kind IN ('retry', 'review');
CREATE INDEX aside_due ON outbox.aside (due_at, id) WHERE due_at IS NOT NULL;
CREATE INDEX aside_held ON outbox.aside (hold_id, id) WHERE hold_id IS NOT NULL;
CREATE INDEX aside_expiry ON outbox.aside (expires_at) WHERE expires_at IS NOT NULL AND kind <> 'review';
CREATE INDEX aside_message_id ON outbox.aside (message_id) WHERE message_id IS NOT NULL;

COMMENT ON TABLE outbox.aside IS 'Deliveries that cannot be published yet. Later events of their keys wait for them.';
COMMENT ON COLUMN outbox.aside.kind IS
    'retry: backing off after a failure. follower: behind an earlier event of its key. '
    'held: its route has a row in outbox.hold. review: it needs an operator.';
COMMENT ON COLUMN outbox.aside.due_at IS
    'When the scheduler takes the event. Among followers, only the first in a line has one.';
COMMENT ON COLUMN outbox.aside.review_since IS 'This column and those after it are set only in review.';

CREATE TABLE outbox.receipt (
    settled_at       timestamptz NOT NULL,
    first_id         bigint NOT NULL,
    block            bigint NOT NULL,
    enqueued_from    timestamptz NOT NULL,
    enqueued_to      timestamptz NOT NULL,
    attempts         integer NOT NULL,
    excused_attempts integer NOT NULL,
    destination      text COLLATE "C" NOT NULL,
    outcome          text NOT NULL,
    settled_by       text NOT NULL,
    failures         jsonb,
    ids              bigint[] NOT NULL,
    PRIMARY KEY (settled_at, first_id, destination)
);
CREATE INDEX receipt_block ON outbox.receipt (block);
CREATE INDEX receipt_discarded ON outbox.receipt (first_id) WHERE outcome = 'discarded';

COMMENT ON TABLE outbox.receipt IS 'What became of a batch of events. A discarded event has a receipt to itself.';
COMMENT ON COLUMN outbox.receipt.block IS 'outbox.block_of each of the ids, by which an event finds its receipt.';

CREATE TABLE outbox.slot (
    number          smallint PRIMARY KEY,
    opened_at       timestamptz NOT NULL DEFAULT now(),
    opened_bytes    bigint NOT NULL,
    carried_through bigint,
    cleared_at      timestamptz,
    readers         text[]
);

COMMENT ON TABLE outbox.slot IS 'The slots of outbox.message that are in use, and how far each is from being emptied.';
COMMENT ON COLUMN outbox.slot.carried_through IS 'No message in it up to this id is still needed.';
COMMENT ON COLUMN outbox.slot.readers IS 'The transactions whose snapshots may be older than cleared_at.';

CREATE TABLE outbox.retention (
    singleton       boolean PRIMARY KEY DEFAULT true CHECK (singleton),
    keep            interval NOT NULL,
    max_bytes       bigint,
    checked_edit_id bigint NOT NULL DEFAULT 0
);

COMMENT ON TABLE outbox.retention IS 'The leader''s history.keep and history.max_size.';

-- These belong to no table, so that a test suite's TRUNCATE ... RESTART IDENTITY leaves them alone.
CREATE SEQUENCE outbox.current_slot AS smallint MINVALUE 0 MAXVALUE 7;
CREATE SEQUENCE outbox.id_mark;
CREATE SEQUENCE outbox.epoch;

COMMENT ON SEQUENCE outbox.current_slot IS 'Its value is the slot that new messages go to.';
COMMENT ON SEQUENCE outbox.id_mark IS 'Tells the least that the next event id should be. See outbox.next_id.';
COMMENT ON SEQUENCE outbox.epoch IS 'Its value names the current term of publishing, and fences all others.';
