-- outbox.id_mark, or NULL if that has been reset. It runs from an offset, so that no usual reset looks like a mark.
CREATE OR REPLACE FUNCTION outbox.least_next_id() RETURNS bigint
LANGUAGE sql
RETURN nullif(greatest(pg_sequence_last_value('outbox.id_mark') - 1000000, 0), 0);
