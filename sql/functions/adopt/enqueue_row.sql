-- Enqueues a row of an adopted table. Triggers that no upgrade can reach call this, so its arguments must stay.
--
-- The payload's type is looked at here and not by adopt, so that the column may change its type. The application
-- could insert its rows before, so a missing value, or text that is not JSON, must not make it fail now.
CREATE OR REPLACE FUNCTION outbox.enqueue_row(
    exchange text, routing_key text, payload anyelement, ordering_key text DEFAULT NULL, headers jsonb DEFAULT NULL,
    message_id text DEFAULT NULL, deliver_at timestamptz DEFAULT NULL, expires_at timestamptz DEFAULT NULL,
    priority integer DEFAULT NULL, type text DEFAULT NULL, content_type text DEFAULT NULL,
    content_encoding text DEFAULT NULL, correlation_id text DEFAULT NULL, reply_to text DEFAULT NULL)
RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    kind     constant regtype := pg_typeof(payload);
    document json;
    content  text;
    bytes    bytea;
BEGIN
    IF kind IN ('json'::regtype, 'jsonb'::regtype) THEN
        document := to_json(payload);
    ELSIF kind IN ('text'::regtype, 'varchar'::regtype, 'bpchar'::regtype) THEN
        content := payload::text;
    ELSIF kind = 'bytea'::regtype THEN
        PERFORM 'PRAGMA:disable:check'; -- plpgsql_check tries each branch with an integer
        bytes := coalesce(payload::bytea, '');
    ELSIF kind = 'oid'::regtype THEN
        RAISE invalid_parameter_value USING MESSAGE = 'outbox: the payload has become a large object',
            HINT = 'Adopt the table again.';
    ELSIF (SELECT typtype IN ('e', 'r', 'm') FROM pg_type WHERE oid = kind) THEN
        -- Whoever owns such a type can define its cast to json, but not its output function.
        content := CASE WHEN payload IS NOT NULL THEN concat(payload) END;
    ELSE
        document := to_json(payload);
        content := CASE json_typeof(document) WHEN 'string' THEN document #>> '{}' END;
    END IF;

    IF content IS NOT NULL THEN
        document := outbox.as_json(content);
        bytes := CASE WHEN document IS NULL THEN convert_to(content, 'UTF8') END;
    END IF;
    -- An assignment is quicker than PERFORM. Some drivers write -infinity for a time that was never set.
    message_id := (outbox.add_event(
        coalesce(exchange, ''), coalesce(routing_key, ''), CASE WHEN bytes IS NULL THEN coalesce(document, 'null') END,
        bytes, ordering_key, headers, nullif(message_id, ''), NULL, nullif(deliver_at, '-infinity'),
        nullif(expires_at, '-infinity'), priority, type, content_type, content_encoding, correlation_id, reply_to)
    ).message_id;
END
$$;
