-- Counts a table's rows that meet a condition, in bounded time: exactly while they are few, and else from a sample.
CREATE OR REPLACE FUNCTION outbox.census(source regclass, condition text, index_order text)
RETURNS TABLE (events bigint, exact boolean)
LANGUAGE plpgsql SET jit = off AS $$
DECLARE
    few     constant integer := 20000;
    percent double precision := least(100, 100.0 * 500 * 8192 / greatest(pg_relation_size(source), 1));
BEGIN
    PERFORM 'PRAGMA:disable:security_warnings'; -- the callers pass constants

    -- By the index, because a queue's table can be large and all but empty.
    EXECUTE format('SELECT count(*), count(*) <= $1 FROM (SELECT FROM %s WHERE %s ORDER BY %s LIMIT $1 + 1) head',
                   source, condition, index_order) INTO events, exact USING few;
    IF NOT exact THEN
        EXECUTE format('SELECT greatest((count(*) * 100 / $1)::bigint, $2), $1 = 100 FROM %s TABLESAMPLE SYSTEM ($1) '
                       'WHERE %s', source, condition) INTO events, exact USING percent, events;
    END IF;
    RETURN NEXT;
END
$$;
