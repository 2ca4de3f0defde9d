-- An event lives in exactly one of event, waiting, review and history. The other three are a few
-- columns of their own followed by the columns of event, so a move reads SELECT ..., moved.*; a
-- migration that adds a column to event adds it to all four.

CREATE TABLE outbox.event (
    -- CACHE 1 makes a writer lock the table before it draws an id. The relay's cursor relies on it.
    id               bigint GENERATED ALWAYS AS IDENTITY (CACHE 1) PRIMARY KEY,
    enqueued_at      timestamptz NOT NULL DEFAULT clock_timestamp(),
    deliver_at       timestamptz,
    expires_at       timestamptz,
    size             integer NOT NULL,
    attempts         integer NOT NULL DEFAULT 0,
    excused_attempts integer NOT NULL DEFAULT 0,
    priority         integer,
    message_id       text COLLATE "C" NOT NULL,
    exchange         text COLLATE "C" NOT NULL,
    routing_key      text COLLATE "C" NOT NULL,
    ordering_key     text COLLATE "C",
    type             text,
    content_type     text,
    content_encoding text,
    correlation_id   text,
    reply_to         text,
    headers          jsonb,
    failures         jsonb,
    payload          json,
    payload_bytes    bytea,
    properties       bytea
) WITH (
    -- A queue is mostly dead rows, so vacuum by their number and not by their share. Truncating the
    -- empty tail would lock writers out.
    autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 50000,
    autovacuum_vacuum_cost_delay = 1, vacuum_truncate = off, toast.vacuum_truncate = off
);
CREATE INDEX event_message_id ON outbox.event (message_id);

-- The default, pglz, takes 20 ms for a megabyte, and tries again at each move of a payload that does not shrink.
IF (SELECT 'lz4' = ANY (enumvals) FROM pg_settings WHERE name = 'default_toast_compression') THEN
    ALTER TABLE outbox.event ALTER payload SET COMPRESSION lz4, ALTER payload_bytes SET COMPRESSION lz4;
END IF;

COMMENT ON TABLE outbox.event IS
    'Events to publish. Insert with outbox.enqueue, INSERT or COPY; every row here is undelivered.';
COMMENT ON COLUMN outbox.event.size IS 'Bytes of payload and headers. Set when the event passes its checks.';
COMMENT ON COLUMN outbox.event.excused_attempts IS
    'Attempts made before the latest retry from review. They do not count against retry.max_attempts.';
COMMENT ON COLUMN outbox.event.properties IS 'Of a dead letter: its properties as AMQP carried them, to send again.';
COMMENT ON COLUMN outbox.event.failures IS 'Every failed attempt, oldest first. See outbox.attempt.';

CREATE TABLE outbox.waiting (
    kind    text NOT NULL CHECK (kind IN ('scheduled', 'retry', 'follower', 'held')),
    due_at  timestamptz,
    hold_id bigint,
    LIKE outbox.event INCLUDING COMPRESSION,
    PRIMARY KEY (id)
) WITH (
    autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_threshold = 5000,
    vacuum_truncate = off, toast.vacuum_truncate = off
);
CREATE INDEX waiting_due ON outbox.waiting (due_at, id) WHERE due_at IS NOT NULL;
CREATE INDEX waiting_held ON outbox.waiting (hold_id, id) WHERE hold_id IS NOT NULL;
CREATE INDEX waiting_expiry ON outbox.waiting (expires_at) WHERE expires_at IS NOT NULL;
CREATE INDEX waiting_line ON outbox.waiting (ordering_key, id)
    WHERE ordering_key IS NOT NULL AND kind <> 'scheduled';
CREATE INDEX waiting_message_id ON outbox.waiting (message_id);

COMMENT ON TABLE outbox.waiting IS 'Events that cannot be published yet. The scheduler moves them back.';
COMMENT ON COLUMN outbox.waiting.kind IS
    'scheduled: before its deliver_at, and not yet in its key''s line. retry: backing off after a failure. '
    'follower: behind an earlier event of its key. held: its destination has a row in outbox.hold.';
COMMENT ON COLUMN outbox.waiting.due_at IS
    'When the scheduler takes the event. Among followers, only the first in a line has one.';

CREATE TABLE outbox.review (
    review_since timestamptz NOT NULL,
    source       text NOT NULL,
    cause        text NOT NULL,
    last_error   text NOT NULL,
    LIKE outbox.event INCLUDING COMPRESSION,
    PRIMARY KEY (id)
);
CREATE INDEX review_line ON outbox.review (ordering_key, id) WHERE ordering_key IS NOT NULL;
CREATE INDEX review_message_id ON outbox.review (message_id);

COMMENT ON TABLE outbox.review IS
    'Events that used up their attempts or cannot succeed. Each blocks its key until an operator decides.';

CREATE TABLE outbox.history (
    settled_at timestamptz NOT NULL,
    outcome    text NOT NULL,
    settled_by text NOT NULL,
    LIKE outbox.event INCLUDING COMPRESSION,
    PRIMARY KEY (settled_at, id)
);
CREATE INDEX history_message_id ON outbox.history (message_id);
CREATE INDEX history_discarded ON outbox.history (id) WHERE outcome = 'discarded';

COMMENT ON TABLE outbox.history IS 'Events that were published, expired or discarded, kept for history.keep.';
COMMENT ON COLUMN outbox.history.payload
    IS 'With payload_bytes also NULL, the row is a tombstone left by outbox.erase.';

CREATE TABLE outbox.original (
    edit_id       bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    edited_at     timestamptz NOT NULL DEFAULT now(),
    message_id    text COLLATE "C" NOT NULL,
    enqueued_at   timestamptz NOT NULL,
    exchange      text NOT NULL,
    routing_key   text NOT NULL,
    headers       jsonb,
    payload       json,
    payload_bytes bytea
);
CREATE INDEX original_message_id ON outbox.original (message_id);

COMMENT ON TABLE outbox.original IS 'An event as it was before each edit, kept for as long as the event is.';

CREATE TABLE outbox.audit (
    id         bigint GENERATED ALWAYS AS IDENTITY,
    at         timestamptz NOT NULL DEFAULT now(),
    event_id   bigint,
    action     text NOT NULL,
    db_user    text NOT NULL DEFAULT session_user,
    actor      text,
    reason     text,
    message_id text COLLATE "C",
    detail     jsonb,
    PRIMARY KEY (at, id)
);
CREATE INDEX audit_event_id ON outbox.audit (event_id);
CREATE INDEX audit_message_id ON outbox.audit (message_id);

COMMENT ON TABLE outbox.audit IS 'Who did what to which event, when and why. Kept for audit.keep.';
COMMENT ON COLUMN outbox.audit.actor IS 'The person, as the client names them. Only db_user is authenticated.';

CREATE TABLE outbox.traffic (
    minute      timestamptz PRIMARY KEY,
    published   bigint NOT NULL DEFAULT 0,
    expired     bigint NOT NULL DEFAULT 0,
    failed      bigint NOT NULL DEFAULT 0,
    total_delay double precision NOT NULL DEFAULT 0,
    max_delay   double precision,
    backlog     bigint
);

COMMENT ON TABLE outbox.traffic
    IS 'Counts per minute for the last week, with delays in seconds. See outbox.throughput.';

CREATE TABLE outbox.grantee (
    role    text,
    profile text,
    PRIMARY KEY (role, profile)
);

COMMENT ON TABLE outbox.grantee IS 'What outbox.grant has given, so that an upgrade can extend it to new objects.';

CREATE TABLE outbox.hold (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    reason      text NOT NULL CHECK (reason IN ('paused', 'stalled', 'full')),
    exchange    text COLLATE "C",
    routing_key text COLLATE "C",
    key_regex   text,
    probe_id    bigint,
    since       timestamptz NOT NULL DEFAULT now(),
    held_by     text NOT NULL,
    note        text,
    lifted      boolean NOT NULL DEFAULT false
);

COMMENT ON TABLE outbox.hold IS
    'Destinations that nothing is published to for now. A NULL exchange or routing key stands for all.';
COMMENT ON COLUMN outbox.hold.probe_id IS
    'Of a stall: the event whose confirm is overdue. It alone is still sent, and its outcome lifts the hold.';
COMMENT ON COLUMN outbox.hold.note IS 'Of a pause: why. Of back-pressure: the queue that is full.';
COMMENT ON COLUMN outbox.hold.lifted IS 'The hold is over. The row stays until its events have been released.';

CREATE TABLE outbox.idempotency_key (
    created_at  timestamptz NOT NULL DEFAULT now(),
    exchange    text COLLATE "C",
    key         text COLLATE "C",
    message_id  text NOT NULL,
    fingerprint bytea NOT NULL,
    PRIMARY KEY (exchange, key)
) WITH (vacuum_truncate = off, toast.vacuum_truncate = off);
CREATE INDEX idempotency_key_age ON outbox.idempotency_key (created_at);

COMMENT ON TABLE outbox.idempotency_key IS 'Keys given to outbox.enqueue, kept for idempotency.keep.';

CREATE TABLE outbox.relay (
    id            uuid PRIMARY KEY,
    name          text NOT NULL,
    version       text NOT NULL,
    started_at    timestamptz NOT NULL DEFAULT now(),
    last_seen     timestamptz NOT NULL,
    pooled        boolean NOT NULL,
    broker_state  text NOT NULL,
    broker_since  timestamptz NOT NULL DEFAULT now(),
    broker_detail text
);

COMMENT ON TABLE outbox.relay IS 'The latest heartbeat of each relay.';

CREATE TABLE outbox.lease (
    singleton boolean PRIMARY KEY DEFAULT true CHECK (singleton),
    epoch     bigint NOT NULL DEFAULT 0,
    relay_id  uuid,
    vhost     text
);
INSERT INTO outbox.lease DEFAULT VALUES;

COMMENT ON TABLE outbox.lease IS 'Which relay publishes, and to which vhost. The epoch fences former leaders.';

CREATE TABLE outbox.recall_counter (
    singleton boolean PRIMARY KEY DEFAULT true CHECK (singleton),
    recalls   bigint NOT NULL DEFAULT 0
);
INSERT INTO outbox.recall_counter DEFAULT VALUES;

COMMENT ON TABLE outbox.recall_counter IS 'When it changes, the leader drops what it has read and not yet sent.';

COMMENT ON TABLE outbox.migration IS 'The migrations applied, and a checksum of the functions and views.';

-- The consumer's side.

CREATE TABLE inbox.message (
    id               bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    received_at      timestamptz NOT NULL DEFAULT now(),
    sent_at          timestamptz,
    priority         integer,
    delivery_mode    integer,
    queue            text COLLATE "C" NOT NULL,
    message_id       text COLLATE "C",
    ordering_key     text COLLATE "C",
    exchange         text NOT NULL,
    routing_key      text NOT NULL,
    type             text,
    content_type     text,
    content_encoding text,
    correlation_id   text,
    reply_to         text,
    expiration       text,
    user_id          text,
    app_id           text,
    headers          jsonb,
    properties       bytea,
    payload          bytea,
    UNIQUE (message_id, queue)
);

COMMENT ON TABLE inbox.message
    IS 'Every message received, until inbox.keep after its arrival. Take them with inbox.take.';
COMMENT ON COLUMN inbox.message.properties IS
    'The properties exactly as AMQP carried them. In the other columns, a byte that is not text is written as hexadecimal.';
COMMENT ON COLUMN inbox.message.payload IS 'NULL only after outbox.erase.';

CREATE TABLE inbox.pending (
    id           bigint PRIMARY KEY,
    due_at       timestamptz,
    attempts     integer NOT NULL DEFAULT 0,
    excused      integer NOT NULL DEFAULT 0,
    crashes      integer NOT NULL DEFAULT 0,
    state        text NOT NULL DEFAULT 'ready' CHECK (state IN ('ready', 'blocked', 'taken', 'retrying', 'review')),
    alone        boolean NOT NULL DEFAULT false,
    queue        text COLLATE "C" NOT NULL,
    ordering_key text COLLATE "C",
    failures     jsonb
) WITH (autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_threshold = 5000, vacuum_truncate = off);
CREATE INDEX pending_due ON inbox.pending (queue, due_at, id);
CREATE INDEX pending_line ON inbox.pending (ordering_key, queue, id) WHERE ordering_key IS NOT NULL;

COMMENT ON TABLE inbox.pending IS 'The messages that no worker has completed yet.';
COMMENT ON COLUMN inbox.pending.due_at
    IS 'When inbox.take looks at it next: for one that is taken, the end of the lease.';
COMMENT ON COLUMN inbox.pending.alone IS 'It was the only message that its worker took, so a crash is its own doing.';

CREATE TABLE inbox.policy (
    queue     text COLLATE "C" PRIMARY KEY,
    delays_ms bigint[] NOT NULL
);

COMMENT ON TABLE inbox.policy IS 'The wait after each failed attempt, copied from the relay''s retry settings.';

CREATE TABLE inbox.seen (
    at         timestamptz NOT NULL DEFAULT now(),
    consumer   text COLLATE "C",
    message_id text COLLATE "C",
    PRIMARY KEY (consumer, message_id)
);
CREATE INDEX seen_age ON inbox.seen (at);

COMMENT ON TABLE inbox.seen IS 'The records of inbox.first_time.';

CREATE TABLE inbox.token (
    at         timestamptz NOT NULL DEFAULT now(),
    expires_at timestamptz NOT NULL,
    fence      bigint NOT NULL DEFAULT 1,
    state      text NOT NULL DEFAULT 'processing' CHECK (state IN ('processing', 'done', 'failed')),
    consumer   text COLLATE "C",
    message_id text COLLATE "C",
    PRIMARY KEY (consumer, message_id)
);
CREATE INDEX token_age ON inbox.token (at);

COMMENT ON TABLE inbox.token IS 'The records of inbox.begin_effect.';

CREATE TABLE inbox.version (
    at       timestamptz NOT NULL DEFAULT now(),
    version  bigint NOT NULL,
    consumer text COLLATE "C",
    entity   text COLLATE "C",
    PRIMARY KEY (consumer, entity)
);
CREATE INDEX version_age ON inbox.version (at);

COMMENT ON TABLE inbox.version IS 'The records of inbox.is_newer.';

CREATE TABLE outbox.queue_depth (
    name       text COLLATE "C" PRIMARY KEY,
    seen_at    timestamptz NOT NULL,
    present    boolean NOT NULL,
    depth      bigint,
    consumers  bigint,
    warn_depth bigint,
    hold_depth bigint
);

COMMENT ON TABLE outbox.queue_depth IS 'What the leader last saw of each watched queue. See outbox.queues.';
