-- The query that enqueues rows by a mapping, in two parts. The rows go in between: SELECT head (rows) tail.
-- If only some rows are events, there is a condition too.
CREATE OR REPLACE FUNCTION outbox.adopt_query(
    source regclass, mapping jsonb, OUT head text, OUT tail text, OUT condition text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    required constant text[] := ARRAY['exchange', 'routing_key', 'payload'];
    fields   constant text[] := required || ARRAY['ordering_key', 'headers', 'message_id', 'deliver_at', 'expires_at',
        'priority', 'type', 'content_type', 'content_encoding', 'correlation_id', 'reply_to'];
    field    text;
BEGIN
    FOR field IN SELECT jsonb_object_keys(mapping - fields - 'where' - 'each') LOOP
        RAISE invalid_parameter_value USING MESSAGE = format('outbox: an event has no field %L', field),
            HINT = format('The fields are %s.', array_to_string(fields, ', '));
    END LOOP;
    FOREACH field IN ARRAY required LOOP
        IF mapping ->> field IS NULL THEN
            RAISE invalid_parameter_value USING MESSAGE = format('outbox: the mapping lacks %s', field);
        END IF;
    END LOOP;

    tail := (SELECT format('AS %I', relname) FROM pg_class WHERE oid = source);
    IF mapping ->> 'where' IS NOT NULL THEN
        SELECT e.expression INTO condition
        FROM outbox.adopt_expression(source, tail, 'where', mapping ->> 'where') e WHERE e.type = 'boolean'::regtype;
        IF NOT FOUND THEN
            RAISE invalid_parameter_value USING MESSAGE = 'outbox: where must be a condition';
        END IF;
    END IF;
    IF mapping ->> 'each' IS NOT NULL THEN
        tail := format('%s, LATERAL (SELECT (%s) AS item) AS each', tail, mapping ->> 'each');
        PERFORM outbox.adopt_expression(source, tail, 'each', 'each.item');
    END IF;

    SELECT format(E'outbox.enqueue_row(\n            %s)\n        FROM',
                  string_agg(f.name || ' => ' || outbox.adopt_argument(f.name, e.expression, e.type),
                             E',\n            ' ORDER BY f.n))
    INTO head
    FROM (SELECT * FROM unnest(fields) WITH ORDINALITY AS u (name, n) WHERE mapping ->> name IS NOT NULL) f,
         outbox.adopt_expression(source, tail, f.name, mapping ->> f.name) e;
END
$$;
