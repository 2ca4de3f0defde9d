-- Stores a batch from one queue, in order. A message id that the queue has had before is dropped.
CREATE OR REPLACE FUNCTION inbox.receive(
    from_queue text, key_header text, payloads bytea[], raw_properties bytea[], message_ids text[],
    content_types text[], content_encodings text[], correlation_ids text[], reply_tos text[], types text[],
    expirations text[], user_ids text[], app_ids text[], exchanges text[], routing_keys text[], priorities bigint[],
    delivery_modes bigint[], timestamps bigint[], header_texts text[])
RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET work_mem = '32MB'
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
BEGIN
    PERFORM inbox.lock_arrivals();
    PERFORM inbox.mend_sequence();
    -- So that reminders do not pile up for the first worker to come.
    PERFORM inbox.heed_reminders(from_queue);

    WITH stored AS (
        INSERT INTO inbox.message (queue, payload, properties, message_id, content_type, content_encoding,
                                   correlation_id, reply_to, type, expiration, user_id, app_id, exchange, routing_key,
                                   priority, delivery_mode, sent_at, headers, ordering_key)
        SELECT from_queue, payload, properties, nullif(message_id, ''), content_type, content_encoding, correlation_id,
               reply_to, type, expiration, user_id, app_id, exchange, routing_key, priority, delivery_mode,
               CASE WHEN seconds < 253370764800 THEN to_timestamp(seconds) END, headers,
               left(headers ->> key_header, 255)
        FROM (SELECT unnest(payloads), unnest(raw_properties), unnest(message_ids), unnest(content_types),
                     unnest(content_encodings), unnest(correlation_ids), unnest(reply_tos), unnest(types),
                     unnest(expirations), unnest(user_ids), unnest(app_ids), unnest(exchanges), unnest(routing_keys),
                     unnest(priorities), unnest(delivery_modes), unnest(timestamps), unnest(header_texts::jsonb[]))
             AS m (payload, properties, message_id, content_type, content_encoding, correlation_id, reply_to, type,
                   expiration, user_id, app_id, exchange, routing_key, priority, delivery_mode, seconds, headers)
        ON CONFLICT (message_id, queue) DO NOTHING
        RETURNING id, ordering_key, inbox.line_of(from_queue, ordering_key) AS line
    ), placed AS (
        SELECT *, CASE WHEN line IS NOT NULL AND NOT follows
                       THEN (SELECT row_version FROM inbox.next_in_line(line, 0)) END AS head
        FROM (SELECT *, coalesce(line = lag(line) OVER (ORDER BY line, id), false) AS follows FROM stored) in_batch
    ), reminded AS (
        -- Those ahead may be completed by now, unseen; see inbox.heed_reminders.
        INSERT INTO inbox.reminder (queue, lines, heads)
        SELECT from_queue, array_agg(line), array_agg(head) FROM placed WHERE head IS NOT NULL HAVING count(*) > 0
    )
    INSERT INTO inbox.pending (id, queue, ordering_key, line, state, due_at)
    SELECT id, from_queue, ordering_key, line, CASE WHEN follows OR head IS NOT NULL THEN 'blocked' ELSE 'ready' END,
           CASE WHEN follows OR head IS NOT NULL THEN NULL ELSE now() END
    FROM placed ORDER BY id;

    IF FOUND THEN
        PERFORM inbox.announce(from_queue);
    END IF;
END
$$;
