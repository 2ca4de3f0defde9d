-- A receipt covers ids of one block of 64 only, so an event finds its receipt by equality. A block is named by its
-- lowest id.
CREATE OR REPLACE FUNCTION outbox.block_of(id bigint) RETURNS bigint
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN id & -64;
