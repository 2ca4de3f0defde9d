CREATE OR REPLACE FUNCTION outbox.slot_now() RETURNS smallint
LANGUAGE sql
RETURN coalesce(pg_sequence_last_value('outbox.current_slot'), 0);
