-- The columns of outbox.event that a mapping fills, each with its SQL. The application could insert its rows before,
-- so a missing routing key or payload, or text that is not JSON, must not make it fail now.
CREATE OR REPLACE FUNCTION outbox.adopt_columns(source regclass, mapping jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    types   constant jsonb := '{"exchange": "text", "routing_key": "text", "payload": null, "ordering_key": "text",
        "message_id": "text", "type": "text", "headers": "jsonb", "deliver_at": "timestamptz",
        "expires_at": "timestamptz", "priority": "integer", "content_type": "text", "content_encoding": "text",
        "correlation_id": "text", "reply_to": "text"}'::jsonb;
    field   text;
    given   record;
    columns jsonb := '{}'::jsonb;
BEGIN
    FOR field IN SELECT jsonb_object_keys(mapping) EXCEPT SELECT jsonb_object_keys(types) LOOP
        RAISE invalid_parameter_value USING MESSAGE = format('outbox: an event has no field %L', field),
            HINT = format('The fields are %s.',
                          (SELECT string_agg(f, ', ' ORDER BY f) FROM jsonb_object_keys(types) f));
    END LOOP;
    FOREACH field IN ARRAY ARRAY['exchange', 'routing_key', 'payload'] LOOP
        IF mapping ->> field IS NULL THEN
            RAISE invalid_parameter_value USING MESSAGE = format('outbox: the mapping lacks %s', field);
        END IF;
    END LOOP;

    FOR given IN
        SELECT m.key, f.expression, f.type FROM jsonb_each_text(mapping) m, outbox.adopt_field(source, m.key, m.value) f
    LOOP
        IF types ->> given.key = 'timestamptz' AND given.type IN ('timestamp'::regtype, 'date'::regtype) THEN
            RAISE invalid_parameter_value USING
                MESSAGE = format('outbox: %s: this time has no zone, so each writer would read it in its own',
                                 given.key),
                HINT = format($sql$Say which, as in %s::timestamp AT TIME ZONE 'UTC'.$sql$, given.expression);
        END IF;
        columns := columns || CASE
            WHEN given.key IN ('exchange', 'routing_key') THEN
                jsonb_build_object(given.key, format($sql$coalesce(%s::text, '')$sql$, given.expression))
            WHEN given.key = 'message_id' OR given.key = 'headers' AND given.type <> 'jsonb'::regtype THEN
                jsonb_build_object(given.key,
                                   format($sql$nullif(%s::text, '')::%s$sql$, given.expression, types ->> given.key))
            WHEN given.key <> 'payload' THEN
                jsonb_build_object(given.key, format('%s::%s', given.expression, types ->> given.key))
            WHEN given.type = 'bytea'::regtype THEN
                jsonb_build_object('payload_bytes', format($sql$coalesce(%s, '')$sql$, given.expression))
            WHEN given.type IN ('text'::regtype, 'varchar'::regtype, 'bpchar'::regtype, 'xml'::regtype) THEN
                jsonb_build_object(
                    'payload', format($sql$outbox.as_json(coalesce(%s::text, 'null'))$sql$, given.expression),
                    'payload_bytes', format(
                        $sql$CASE WHEN outbox.as_json(%1$s::text) IS NULL THEN convert_to(%1$s::text, 'UTF8') END$sql$,
                        given.expression))
            ELSE jsonb_build_object('payload', format($sql$coalesce(to_json(%s), 'null')$sql$, given.expression))
        END;
    END LOOP;
    RETURN columns;
END
$$;
