-- Where an event came from: outbox, inbox or dead_letter. The last two begin life with a failure.
CREATE OR REPLACE FUNCTION outbox.source_of(failures jsonb) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN coalesce(failures -> 0 ->> 'source', 'outbox');
