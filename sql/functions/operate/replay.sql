-- With max_events it does one batch, and the next call passes last_at and last_id as after_at and after_id.
CREATE OR REPLACE FUNCTION outbox.replay(
    message_ids text[] DEFAULT NULL, exchange text DEFAULT NULL, routing_key text DEFAULT NULL,
    ordering_key text DEFAULT NULL, since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL,
    new_ids boolean DEFAULT false, reason text DEFAULT NULL, actor text DEFAULT NULL,
    max_events bigint DEFAULT NULL, after_at timestamptz DEFAULT NULL, after_id bigint DEFAULT NULL,
    OUT replayed bigint, OUT last_at timestamptz, OUT last_id bigint)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_custom_plan SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off
SET jit = off AS $$
#variable_conflict use_column
DECLARE
    new_slot smallint := outbox.slot_now();
    start_at timestamptz := greatest(since, after_at);
    end_at   timestamptz;
    are_many boolean := message_ids IS NULL AND max_events IS NOT NULL;
BEGIN
    IF message_ids IS NULL AND since IS NULL THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'outbox: replay needs since or message_ids', HINT = 'For all of history, since => ''-infinity''.';
    END IF;
    -- Keeps erase from missing a copy that is being made.
    PERFORM pg_advisory_xact_lock_shared(outbox.lock_id('erase'));

    IF are_many AND ordering_key IS NOT NULL THEN
        are_many := EXISTS (SELECT FROM outbox.history_v1)
            OR EXISTS (SELECT FROM outbox.message m WHERE m.ordering_key = replay.ordering_key OFFSET max_events);
    END IF;

    -- A batch reads a stretch of time at once, so that it never sorts the rest of history.
    FOR stretch IN 0..2147483646 LOOP
        end_at := least(until,
                        CASE WHEN are_many THEN outbox.history_reach(start_at, max_events << least(stretch, 8)) END);
        WITH chosen AS (
            SELECT h.*, outbox.next_id() AS new_id, clock_timestamp() AS copied_at,
                   CASE WHEN new_ids THEN outbox.new_message_id(clock_timestamp()) END AS new_message_id
            FROM (SELECT *, sum(size) OVER (ROWS UNBOUNDED PRECEDING) - size AS bytes_before
                  -- OFFSET keeps the planner from walking all of history in order, in search of a few messages.
                  FROM (SELECT *
                        FROM (SELECT * FROM outbox.history_find(message_ids, replay.exchange, replay.routing_key,
                                                                replay.ordering_key, start_at, end_at) OFFSET 0) stretch
                        WHERE after_at IS NULL OR (settled_at, id) > (after_at, after_id)
                        ORDER BY settled_at, id LIMIT max_events) in_order) h
            WHERE max_events IS NULL OR bytes_before < 32 * 1024 * 1024
        ), stored AS (
            INSERT INTO outbox.message
            SELECT new_id, copied_at, NULL, expires_at, size, priority, new_slot, true,
                   coalesce(new_message_id, message_id), exchange, routing_key, ordering_key, type, content_type,
                   content_encoding, correlation_id, reply_to, headers::json, payload, payload_bytes, properties
            FROM chosen
        ), queued AS (
            INSERT INTO outbox.delivery (id, enqueued_at, expires_at, size, slot, exchange, routing_key, ordering_key)
            SELECT new_id, copied_at, expires_at, size, new_slot, exchange, routing_key,
                   CASE WHEN properties IS NULL THEN ordering_key END
            FROM chosen
        ), logged AS (
            INSERT INTO outbox.audit (action, actor, reason, event_id, message_id, detail)
            SELECT 'replay', actor, reason, id, message_id,
                   CASE WHEN new_ids THEN jsonb_build_object('new_message_id', new_message_id) END
            FROM chosen
        )
        SELECT (SELECT count(*) FROM chosen), settled_at, id INTO replayed, last_at, last_id
        FROM chosen ORDER BY settled_at DESC, id DESC LIMIT 1;

        EXIT WHEN FOUND OR end_at IS NOT DISTINCT FROM until;
        start_at := end_at;
    END LOOP;
    replayed := coalesce(replayed, 0);
END
$$;

COMMENT ON FUNCTION outbox.replay IS
    'Publishes again what outbox.history_find selects, in the order of publication. Consumers that de-duplicate '
    'ignore the copies, unless new_ids is true.';
