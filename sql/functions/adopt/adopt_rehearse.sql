-- Finds out now what the trigger would otherwise find out in the application's insert. The latest rows show what
-- the application writes, and a row of NULLs tries the mapping's constants even if there are none.
CREATE OR REPLACE FUNCTION outbox.adopt_rehearse(source regclass, mapping jsonb, afterwards text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    query   constant record := outbox.adopt_query(source, mapping);
    payload constant text := outbox.adopt_column(source, mapping ->> 'payload');
    latest  constant text := format('FROM %s WHERE %s ORDER BY %s DESC', source, coalesce(query.condition, 'true'),
                                    coalesce((outbox.adopt_key(source)).serial, 'ctid'));
    sample  constant text := format('(SELECT * %s LIMIT 100)', latest);
BEGIN
    PERFORM outbox.adopt_try(format('SELECT %s unnest(ARRAY[NULL::%s]) %s', query.head, reltype::regtype, query.tail),
                             true, 'Change the mapping.')
    FROM pg_class WHERE oid = source;
    PERFORM outbox.adopt_try(format('SELECT %s %s %s', query.head, sample, query.tail),
                             false, 'Change the mapping, or leave such rows out with where=CONDITION.');
    IF lower(afterwards) <> 'delete' THEN
        PERFORM outbox.adopt_try(
            format(E'UPDATE %s SET %s\nWHERE (tableoid, ctid) = (SELECT tableoid, ctid %s LIMIT 1)',
                   source, afterwards, latest),
            false, 'Change --then.');
    END IF;
    IF payload IS NOT NULL AND NOT row_security_active(source) THEN
        PERFORM outbox.adopt_check_payloads(payload, sample);
    END IF;
END
$$;
