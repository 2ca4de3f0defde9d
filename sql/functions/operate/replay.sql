-- With max_events it does one batch, and the next call passes last_at and last_id as after_at and after_id.
CREATE OR REPLACE FUNCTION outbox.replay(
    message_ids text[] DEFAULT NULL, exchange text DEFAULT NULL, routing_key text DEFAULT NULL,
    ordering_key text DEFAULT NULL, since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL,
    new_ids boolean DEFAULT false, reason text DEFAULT NULL, actor text DEFAULT NULL,
    max_events bigint DEFAULT NULL, after_at timestamptz DEFAULT NULL, after_id bigint DEFAULT NULL,
    OUT replayed bigint, OUT last_at timestamptz, OUT last_id bigint)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_custom_plan SET enable_sort = off SET jit = off AS $$
#variable_conflict use_column
BEGIN
    IF message_ids IS NULL AND since IS NULL THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'outbox: replay needs since or message_ids', HINT = 'For all of history, since => ''-infinity''.';
    END IF;
    -- A range of time is read in the primary key's order. With stale statistics, each batch would sort all of it.
    IF message_ids IS NOT NULL THEN
        SET LOCAL enable_sort = on;
    END IF;
    -- Keeps erase from missing a copy that is being made.
    PERFORM pg_advisory_xact_lock_shared(outbox.lock_id('erase'));

    WITH chosen AS (
        SELECT h.*, CASE WHEN new_ids THEN outbox.new_message_id(clock_timestamp()) END AS new_message_id
        FROM (SELECT found.*, sum(size) OVER (ORDER BY settled_at, id ROWS UNBOUNDED PRECEDING) - size AS bytes_before
              FROM outbox.history_find(message_ids, replay.exchange, replay.routing_key, replay.ordering_key,
                                       greatest(since, after_at), until) found
              WHERE after_at IS NULL OR (settled_at, id) > (after_at, after_id)
              ORDER BY settled_at, id LIMIT max_events) h
        WHERE max_events IS NULL OR bytes_before < 32 * 1024 * 1024
    ), inserted AS (
        INSERT INTO outbox.event (size, expires_at, priority, message_id, exchange, routing_key, ordering_key, type,
                                  content_type, content_encoding, correlation_id, reply_to, headers, payload,
                                  payload_bytes, properties)
        SELECT size, expires_at, priority, coalesce(new_message_id, message_id), exchange, routing_key, ordering_key,
               type, content_type, content_encoding, correlation_id, reply_to, headers, payload, payload_bytes,
               properties
        FROM chosen
    ), logged AS (
        INSERT INTO outbox.audit (action, actor, reason, event_id, message_id, detail)
        SELECT 'replay', actor, reason, id, message_id,
               CASE WHEN new_ids THEN jsonb_build_object('new_message_id', new_message_id) END
        FROM chosen
    )
    SELECT (SELECT count(*) FROM chosen), settled_at, id INTO replayed, last_at, last_id
    FROM chosen ORDER BY settled_at DESC, id DESC LIMIT 1;
    replayed := coalesce(replayed, 0);
END
$$;

COMMENT ON FUNCTION outbox.replay IS
    'Publishes again what outbox.history_find selects, in the order of publication. Consumers that de-duplicate '
    'ignore the copies, unless new_ids is true.';
