CREATE OR REPLACE FUNCTION outbox.delivery_of(a outbox.aside) RETURNS outbox.delivery
LANGUAGE sql IMMUTABLE AS $$
    SELECT ROW(a.id, a.enqueued_at, a.deliver_at, a.expires_at, a.size, a.attempts, a.excused_attempts, a.slot,
               a.destination, a.exchange, a.routing_key, a.ordering_key, a.failures)::outbox.delivery
$$;
