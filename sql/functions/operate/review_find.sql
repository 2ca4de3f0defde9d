CREATE OR REPLACE FUNCTION outbox.review_find(
    ids bigint[] DEFAULT NULL, message_ids text[] DEFAULT NULL, exchange text DEFAULT NULL,
    routing_key text DEFAULT NULL, ordering_key text DEFAULT NULL, since timestamptz DEFAULT NULL,
    until timestamptz DEFAULT NULL, cause text DEFAULT NULL, source text DEFAULT NULL)
RETURNS TABLE (id bigint, message_id text, source text, cause text, exchange text, routing_key text,
               ordering_key text, attempts integer, size integer, enqueued_at timestamptz,
               review_since timestamptz, last_error text)
LANGUAGE sql STABLE AS $$
    SELECT r.id, r.message_id, r.source, r.cause, r.exchange, r.routing_key, r.ordering_key, r.attempts, r.size,
           r.enqueued_at, r.review_since, r.last_error
    FROM outbox.review r
    WHERE (ids IS NULL AND message_ids IS NULL OR r.id = ANY (ids) OR r.message_id = ANY (message_ids))
      AND ($3 IS NULL OR r.exchange = $3) AND outbox.topic_test(r.routing_key, $4)
      AND ($5 IS NULL OR r.ordering_key = $5)
      AND (since IS NULL OR r.review_since >= since) AND (until IS NULL OR r.review_since < until)
      AND ($8 IS NULL OR r.cause = $8) AND ($9 IS NULL OR r.source = $9)
$$;

COMMENT ON FUNCTION outbox.review_find IS
    'The events in review that pass every filter given, without their payloads. routing_key is a topic pattern.';
