-- The message id that operators see. A message that came without one is known as inbox-N.
CREATE OR REPLACE FUNCTION inbox.name_of(id bigint, message_id text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN coalesce(message_id, 'inbox-' || id::text);
