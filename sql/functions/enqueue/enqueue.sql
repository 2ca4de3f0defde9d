-- enqueue for json, jsonb and text, and enqueue_bytes: four functions that differ only in the payload.
--
-- Bytes have a name of their own because drivers send untyped values, which would pick the text overload.
-- "anycompatible" lets ordering_key be an integer, a UUID or a string. Its cast to text may be the caller's own code,
-- so these run with the caller's rights.
--
-- defines FUNCTION outbox.enqueue
-- defines FUNCTION outbox.enqueue_bytes
DO $$
DECLARE
    variant record;
BEGIN
    FOR variant IN
        SELECT * FROM (VALUES ('enqueue', 'json', 'payload, NULL'),
                              ('enqueue', 'jsonb', 'payload::pg_catalog.json, NULL'),
                              ('enqueue', 'text', 'payload::pg_catalog.json, NULL'),
                              ('enqueue_bytes', 'bytea', 'NULL, payload')) AS v (name, payload_type, payload_columns)
    LOOP
        EXECUTE format($function$
            CREATE OR REPLACE FUNCTION outbox.%s(
                exchange         text,
                routing_key      text,
                payload          %s,
                ordering_key     anycompatible DEFAULT NULL::text,
                headers          jsonb DEFAULT NULL,
                message_id       text DEFAULT NULL,
                idempotency_key  text DEFAULT NULL,
                deliver_at       timestamptz DEFAULT NULL,
                expires_at       timestamptz DEFAULT NULL,
                priority         integer DEFAULT NULL,
                type             text DEFAULT NULL,
                content_type     text DEFAULT NULL,
                content_encoding text DEFAULT NULL,
                correlation_id   text DEFAULT NULL,
                reply_to         text DEFAULT NULL)
            RETURNS text
            LANGUAGE plpgsql AS $body$
            BEGIN
                RETURN (outbox.add_event(exchange, routing_key, %s, ordering_key::pg_catalog.text, headers, message_id,
                                         idempotency_key, deliver_at, expires_at, priority, type, content_type,
                                         content_encoding, correlation_id, reply_to)).message_id;
            END
            $body$
        $function$, variant.name, variant.payload_type, variant.payload_columns);
    END LOOP;
END
$$;
