-- Fences every earlier term, at once. Taken from the clock, an epoch does not repeat when its sequence is reset.
CREATE OR REPLACE FUNCTION outbox.new_epoch() RETURNS bigint
LANGUAGE sql
RETURN setval('outbox.epoch', (date_part('epoch', clock_timestamp()) * 1000000)::bigint);
