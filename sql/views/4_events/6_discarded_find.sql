CREATE OR REPLACE FUNCTION outbox.discarded_find(
    ids bigint[] DEFAULT NULL, message_ids text[] DEFAULT NULL, exchange text DEFAULT NULL,
    routing_key text DEFAULT NULL, ordering_key text DEFAULT NULL, since timestamptz DEFAULT NULL,
    until timestamptz DEFAULT NULL, cause text DEFAULT NULL, source text DEFAULT NULL)
RETURNS SETOF outbox.history
LANGUAGE sql STABLE AS $$
    SELECT * FROM outbox.history h
    WHERE h.outcome = 'discarded' AND num_nonnulls(h.payload, h.payload_bytes) = 1
      AND (ids IS NULL AND message_ids IS NULL OR h.id = ANY (ids) OR h.message_id = ANY (message_ids))
      AND ($3 IS NULL OR h.exchange = $3) AND outbox.topic_test(h.routing_key, $4)
      AND ($5 IS NULL OR h.ordering_key = $5)
      AND (since IS NULL OR h.settled_at >= since) AND (until IS NULL OR h.settled_at < until)
      AND (cause IS NULL OR h.failures -> -1 ->> 'cause' = cause)
      AND (source IS NULL OR source = outbox.source_of(h.failures))
$$;

COMMENT ON FUNCTION outbox.discarded_find IS
    'What outbox.review_restore can bring back. since and until are about the time of the discard.';
