CREATE OR REPLACE FUNCTION outbox.slot_sizes() RETURNS TABLE (number integer, is_empty boolean, bytes bigint)
LANGUAGE sql AS $$
    SELECT n, pg_relation_size(name::regclass) = 0, pg_total_relation_size(name::regclass)
    FROM generate_series(0, 7) n, concat('outbox.message_', n) name
$$;
