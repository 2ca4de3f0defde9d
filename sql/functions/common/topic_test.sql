-- Whether a routing key matches a topic pattern. A NULL pattern matches all.
CREATE OR REPLACE FUNCTION outbox.topic_test(routing_key text, pattern text) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN pattern IS NULL THEN true
            WHEN pattern ~ '[*#]' THEN ('.' || routing_key) ~ outbox.topic_regex(pattern)
            ELSE routing_key = pattern END;
