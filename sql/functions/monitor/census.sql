-- Counts a table's rows by a label, in bounded time: exactly while they are few, and else from a sample.
CREATE OR REPLACE FUNCTION outbox.census(source regclass, label_sql text)
RETURNS TABLE (label text, events bigint, exact boolean)
LANGUAGE plpgsql SET jit = off AS $$
DECLARE
    few     constant integer := 20000;
    percent double precision := least(100, 100.0 * 1000 * 8192 / greatest(pg_relation_size(source), 1));
    found_n bigint;
BEGIN
    PERFORM 'PRAGMA:disable:security_warnings'; -- the callers pass constants

    -- By the index, because a queue's table can be large and all but empty.
    EXECUTE format('SELECT count(*) FROM (SELECT FROM %s ORDER BY id LIMIT $1 + 1) head', source) INTO found_n
        USING few;
    IF found_n <= few THEN
        RETURN QUERY EXECUTE format('SELECT %s, count(*), true FROM (SELECT * FROM %s ORDER BY id LIMIT $1) head GROUP BY 1',
                                    label_sql, source) USING few;
    ELSE
        RETURN QUERY EXECUTE format('SELECT %s, (count(*) * 100 / $1)::bigint, $1 = 100 FROM %s TABLESAMPLE SYSTEM ($1) GROUP BY 1',
                                    label_sql, source) USING percent;
    END IF;
END
$$;
