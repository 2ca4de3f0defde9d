-- The columns of outbox.event that a mapping fills, each with its SQL. The application could insert its rows before,
-- so a missing routing key or payload, or text that is not JSON, must not make it fail now.
CREATE OR REPLACE FUNCTION outbox.adopt_columns(source regclass, mapping jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    types   constant jsonb := '{"exchange": "text", "routing_key": "text", "payload": null, "ordering_key": "text",
        "message_id": "text", "type": "text", "headers": "jsonb", "deliver_at": "timestamptz",
        "expires_at": "timestamptz", "priority": "integer", "content_type": "text", "content_encoding": "text",
        "correlation_id": "text", "reply_to": "text"}';
    field   text;
    given   record;
    columns jsonb := '{}';
BEGIN
    FOR field IN SELECT jsonb_object_keys(mapping) EXCEPT SELECT jsonb_object_keys(types) LOOP
        RAISE invalid_parameter_value USING MESSAGE = format('outbox: an event has no field %L', field),
            HINT = format('The fields are %s.', (SELECT string_agg(f, ', ' ORDER BY f) FROM jsonb_object_keys(types) f));
    END LOOP;
    FOREACH field IN ARRAY ARRAY['exchange', 'routing_key', 'payload'] LOOP
        IF mapping ->> field IS NULL THEN
            RAISE invalid_parameter_value USING MESSAGE = format('outbox: the mapping lacks %s', field);
        END IF;
    END LOOP;

    FOR given IN
        SELECT m.key, f.expression, f.type FROM jsonb_each_text(mapping) m, outbox.adopt_field(source, m.key, m.value) f
    LOOP
        columns := CASE
            WHEN given.key IN ('exchange', 'routing_key') THEN
                columns || jsonb_build_object(given.key, format($sql$coalesce(%s::text, '')$sql$, given.expression))
            WHEN given.key <> 'payload' THEN
                columns || jsonb_build_object(given.key, format('%s::%s', given.expression, types ->> given.key))
            WHEN given.type = 'bytea'::regtype THEN
                columns || jsonb_build_object('payload_bytes', format($sql$coalesce(%s, '')$sql$, given.expression))
            WHEN given.type IN ('text'::regtype, 'varchar'::regtype, 'bpchar'::regtype, 'xml'::regtype) THEN
                columns || jsonb_build_object(
                    'payload', format($sql$outbox.as_json(coalesce(%s::text, 'null'))$sql$, given.expression),
                    'payload_bytes', format(
                        $sql$CASE WHEN outbox.as_json(%1$s::text) IS NULL THEN convert_to(%1$s::text, 'UTF8') END$sql$,
                        given.expression))
            ELSE columns || jsonb_build_object('payload', format($sql$coalesce(to_json(%s), 'null')$sql$, given.expression))
        END;
    END LOOP;
    RETURN columns;
END
$$;
