CREATE OR REPLACE FUNCTION outbox.history_find(
    message_ids text[] DEFAULT NULL, exchange text DEFAULT NULL, routing_key text DEFAULT NULL,
    ordering_key text DEFAULT NULL, since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL)
RETURNS SETOF outbox.history
LANGUAGE sql STABLE AS $$
    SELECT * FROM outbox.history h
    WHERE h.outcome = 'published' AND num_nonnulls(h.payload, h.payload_bytes) = 1
      AND (h.expires_at IS NULL OR h.expires_at > now())
      AND (message_ids IS NULL OR h.message_id = ANY (message_ids))
      AND ($2 IS NULL OR h.exchange = $2) AND outbox.topic_test(h.routing_key, $3)
      AND ($4 IS NULL OR h.ordering_key = $4)
      AND (since IS NULL OR h.settled_at >= since) AND (until IS NULL OR h.settled_at < until)
      -- A copy stands in for its original only when it is named, and is the first that is left of that name.
      AND (NOT h.is_copy OR message_ids IS NOT NULL AND (
              SELECT true FROM outbox.history e WHERE e.message_id = h.message_id AND e.outcome = 'published'
                AND e.id < h.id LIMIT 1) IS NULL)
$$;

COMMENT ON FUNCTION outbox.history_find IS
    'What outbox.replay would take: published events that pass every filter given, and are neither erased, expired '
    'nor copies of others.';
