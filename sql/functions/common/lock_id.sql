-- The advisory lock with this name.
CREATE OR REPLACE FUNCTION outbox.lock_id(name text) RETURNS bigint
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN hashtextextended('outbox-relay ' || name, 0);
