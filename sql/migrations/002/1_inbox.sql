-- The inbox: only the first message of a key is ever due, and a message in review stays in inbox.message.

-- In the order in which workers take them.
LOCK inbox.pending, inbox.message;

CREATE TABLE inbox.review (
    id           bigint PRIMARY KEY,
    message      bigint NOT NULL UNIQUE,
    since        timestamptz NOT NULL,
    attempts     integer NOT NULL,
    failures     jsonb NOT NULL,
    discarded_at timestamptz,
    discarded_by text,
    name         text COLLATE "C" NOT NULL
);
CREATE INDEX review_name ON inbox.review (name);
CREATE INDEX review_discarded ON inbox.review (discarded_at) WHERE discarded_at IS NOT NULL;
CREATE INDEX review_open ON inbox.review (id) WHERE discarded_at IS NULL;

COMMENT ON TABLE inbox.review IS 'Messages that are in review, and block their keys, or were discarded from it.';
COMMENT ON COLUMN inbox.review.id IS 'What operators know it by. No event of the outbox has the same.';
COMMENT ON COLUMN inbox.review.message IS 'Its id in inbox.message.';
COMMENT ON COLUMN inbox.review.name IS 'Its message id, or inbox-N if it came without one.';

CREATE TABLE inbox.reminder (
    queue   text COLLATE "C",
    left_by xid8 DEFAULT pg_current_xact_id(),
    n       bigint GENERATED ALWAYS AS IDENTITY (CACHE 100),
    lines   bigint[] NOT NULL,
    heads   tid[],
    PRIMARY KEY (queue, left_by, n)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000, vacuum_truncate = off);
ALTER TABLE inbox.reminder ALTER lines SET STORAGE EXTERNAL, ALTER heads SET STORAGE EXTERNAL;

COMMENT ON TABLE inbox.reminder IS
    'Lines whose first message may have been left blocked by two transactions that could not see each other.';
COMMENT ON COLUMN inbox.reminder.heads IS 'Where their first messages were. A hint, which saves a search for each.';

CREATE TABLE inbox.payload_cursor (
    singleton boolean PRIMARY KEY DEFAULT true CHECK (singleton),
    passed    bigint NOT NULL
);
CREATE TABLE inbox.payload_spared (message bigint PRIMARY KEY);

COMMENT ON TABLE inbox.payload_cursor IS 'The last message that inbox.keep_payloads has been applied to.';
COMMENT ON TABLE inbox.payload_spared IS 'Messages that still needed their payloads when the cursor passed them.';

-- TRUNCATE ... RESTART IDENTITY resets only sequences that a table owns. Were this one reset, a worker could
-- complete a new message by the id of an old one.
DECLARE
    last_id bigint := greatest(pg_sequence_last_value('inbox.message_id_seq'), (SELECT max(id) FROM inbox.message));
BEGIN
    ALTER TABLE inbox.message ALTER id DROP IDENTITY;
    CREATE SEQUENCE inbox.message_id_seq;
    EXECUTE format('ALTER SEQUENCE inbox.message_id_seq OWNER TO %s',
                   (SELECT relowner::regrole FROM pg_class WHERE oid = 'inbox.message'::regclass));
    PERFORM setval('inbox.message_id_seq', last_id);
    ALTER TABLE inbox.message ALTER id SET DEFAULT nextval('inbox.message_id_seq');
END;

IF (SELECT 'lz4' = ANY (enumvals) FROM pg_settings WHERE name = 'default_toast_compression') THEN
    ALTER TABLE inbox.message ALTER payload SET COMPRESSION lz4;
END IF;
COMMENT ON COLUMN inbox.message.payload IS 'NULL only after outbox.erase or inbox.keep_payloads.';

-- The check was parsed anew for each statement. Without the default, a call of the former inbox.receive that is
-- waiting for this migration fails, where it would make a whole key due at once.
DROP INDEX inbox.pending_due, inbox.pending_line;
ALTER TABLE inbox.pending DROP CONSTRAINT pending_state_check, ALTER state DROP DEFAULT,
    ADD line bigint, ADD next_id bigint, ADD next_row tid;
COMMENT ON COLUMN inbox.pending.line IS 'Stands for its queue and ordering key; see inbox.line_of. NULL without a key.';
COMMENT ON COLUMN inbox.pending.next_id IS 'The message that was behind it when it was last taken.';
COMMENT ON COLUMN inbox.pending.next_row IS 'Where that message was. A hint, which saves a search.';
COMMENT ON COLUMN inbox.pending.state IS 'ready, blocked (behind another of its key), taken, retrying or review';
COMMENT ON COLUMN inbox.pending.due_at IS
    'When inbox.take may hand it out: for one that is taken, the end of the lease. NULL if blocked or in review.';

-- Version 1 kept a copy of each message in review among the outbox's events, and made edits to the copy alone.
DECLARE
    kept record;
    home bigint;
BEGIN
    FOR kept IN
        WITH in_review AS (
            DELETE FROM outbox.review WHERE source = 'inbox' RETURNING *
        ), discarded AS (
            DELETE FROM outbox.history WHERE outcome = 'discarded' AND failures -> 0 ->> 'source' = 'inbox' RETURNING *
        )
        SELECT *, (failures -> 0 ->> 'inbox_id')::bigint AS message,
               coalesce(payload_bytes, convert_to(payload::text, 'UTF8')) AS body
        FROM (SELECT review_since AS since, NULL::timestamptz AS discarded_at, NULL AS discarded_by, id, enqueued_at,
                     attempts, priority, message_id, exchange, routing_key, ordering_key, type, content_type,
                     content_encoding, correlation_id, reply_to, headers, failures, payload, payload_bytes
              FROM in_review
              UNION ALL
              SELECT (failures -> -1 ->> 'at')::timestamptz, settled_at, settled_by, id, enqueued_at,
                     attempts, priority, message_id, exchange, routing_key, ordering_key, type, content_type,
                     content_encoding, correlation_id, reply_to, headers, failures, payload, payload_bytes
              FROM discarded) copies
        ORDER BY discarded_at DESC NULLS FIRST, id
    LOOP
        UPDATE inbox.message m
        SET payload = kept.body, headers = kept.headers, exchange = kept.exchange, routing_key = kept.routing_key
        WHERE m.id = kept.message AND m.received_at = kept.enqueued_at RETURNING id INTO home;

        -- The copy could outlive its message, whose queue is then known from the key, or from being the only one.
        IF NOT FOUND THEN
            INSERT INTO inbox.message (received_at, queue, ordering_key, message_id, priority, exchange, routing_key,
                                       type, content_type, content_encoding, correlation_id, reply_to, headers, payload)
            VALUES (kept.enqueued_at,
                    coalesce(substring(kept.ordering_key FROM '^inbox[:]([^:]*)'),
                             (SELECT min(queue) FROM inbox.policy HAVING count(*) = 1), ''),
                    substring(kept.ordering_key FROM '^inbox[:][^:]*[:](.*)'), kept.message_id, kept.priority,
                    kept.exchange, kept.routing_key, kept.type, kept.content_type, kept.content_encoding,
                    kept.correlation_id, kept.reply_to, kept.headers, kept.body)
            ON CONFLICT DO NOTHING RETURNING id INTO home;
            CONTINUE WHEN NOT FOUND; -- it has been received again since
        END IF;

        INSERT INTO inbox.review
        SELECT kept.id, home, kept.since, kept.attempts,
               jsonb_agg(f.failure - 'inbox_id' - CASE WHEN kept.body IS NULL THEN 'reason' ELSE '' END ORDER BY f.n),
               kept.discarded_at, kept.discarded_by, kept.message_id
        FROM jsonb_array_elements(kept.failures) WITH ORDINALITY AS f (failure, n)
        ON CONFLICT DO NOTHING;
    END LOOP;
END;

-- A restored message had no place in its key's line, and one whose copy was deleted by hand has no way out of review.
INSERT INTO inbox.pending (id, state, attempts, queue, ordering_key, failures)
SELECT m.id, 'review', r.attempts, m.queue, m.ordering_key, r.failures
FROM inbox.review r, LATERAL (SELECT * FROM inbox.message WHERE id = r.message OFFSET 0) m
WHERE r.discarded_at IS NULL
ON CONFLICT (id) DO UPDATE SET state = 'review', due_at = NULL;

UPDATE inbox.pending p SET state = 'blocked'
WHERE state = 'review' AND NOT EXISTS (SELECT FROM inbox.review r WHERE r.message = p.id AND r.discarded_at IS NULL);

-- Of each line, the first is due and the others are blocked.
UPDATE inbox.pending p
SET line = hashtextextended(p.ordering_key, hashtextextended(p.queue, 0)),
    state = CASE WHEN p.state = 'review' THEN 'review' WHEN NOT place.is_first THEN 'blocked'
                 WHEN p.state = 'blocked' THEN 'ready' ELSE p.state END,
    due_at = CASE WHEN p.state = 'review' OR NOT place.is_first THEN NULL
                  WHEN p.state = 'blocked' THEN now() ELSE p.due_at END
FROM (SELECT id, ordering_key IS NULL OR row_number() OVER (PARTITION BY ordering_key, queue ORDER BY id) = 1
      FROM inbox.pending) AS place (id, is_first)
WHERE p.id = place.id AND (p.ordering_key IS NOT NULL OR p.state = 'blocked');

CREATE INDEX pending_due ON inbox.pending (queue, due_at, id) WITH (deduplicate_items = off) WHERE due_at IS NOT NULL;
CREATE INDEX pending_line ON inbox.pending (line, id) WITH (deduplicate_items = off) WHERE line IS NOT NULL;
