-- A receipt covers ids of one block only. So an event finds its receipt by equality, among at most 64.
CREATE OR REPLACE FUNCTION outbox.block_of(id bigint) RETURNS bigint
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN id >> 6;
