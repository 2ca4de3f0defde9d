CREATE OR REPLACE VIEW outbox.attempt AS
SELECT e.message_id, e.id, failure.n::integer AS attempt, (failure.detail ->> 'at')::timestamptz AS failed_at,
       failure.detail ->> 'cause' AS cause, failure.detail ->> 'reason' AS reason, failure.detail ->> 'relay' AS relay,
       e.destination
FROM outbox.known e, jsonb_array_elements(e.failures) WITH ORDINALITY AS failure (detail, n);

COMMENT ON VIEW outbox.attempt IS
    'Every failed attempt of every event still known, with the broker''s reason. Look events up by message_id.';
