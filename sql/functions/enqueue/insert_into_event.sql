-- INSERT and COPY into the view outbox.event.
CREATE OR REPLACE FUNCTION outbox.insert_into_event() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    added record;
BEGIN
    IF num_nonnulls(NEW.id, NEW.enqueued_at, NEW.size, NEW.attempts, NEW.excused_attempts, NEW.failures,
                    NEW.properties, NEW.destination) > 0 THEN
        RAISE generated_always USING
            MESSAGE = 'outbox: id, enqueued_at, size, attempts, failures, properties and destination cannot be given',
            HINT = 'INSERT and COPY take the columns that outbox.enqueue has arguments for.';
    END IF;
    added := outbox.add_event(NEW.exchange, NEW.routing_key, NEW.payload, NEW.payload_bytes, NEW.ordering_key,
                              NEW.headers, NEW.message_id, NULL, NEW.deliver_at, NEW.expires_at, NEW.priority, NEW.type,
                              NEW.content_type, NEW.content_encoding, NEW.correlation_id, NEW.reply_to);
    NEW.id := added.id;
    NEW.message_id := added.message_id;
    NEW.enqueued_at := added.enqueued_at;
    NEW.size := added.size;
    RETURN NEW;
END
$$;
