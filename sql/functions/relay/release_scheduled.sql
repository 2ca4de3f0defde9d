-- Makes deliveries of scheduled events whose time has come, and returns their ids. Each gets a new id, and so joins
-- the end of its key's line. Its message goes to the current slot, as if it had just been enqueued.
CREATE OR REPLACE FUNCTION outbox.release_scheduled(max_events integer, max_bytes bigint) RETURNS bigint[]
LANGUAGE plpgsql AS $$
DECLARE
    new_slot smallint := outbox.slot_now();
    old_ids  bigint[];
    new_ids  bigint[];
    stamps   timestamptz[];
BEGIN
    SELECT array_agg(id ORDER BY id), array_agg(new_id ORDER BY id), array_agg(enqueued_at ORDER BY id)
    INTO old_ids, new_ids, stamps
    FROM (SELECT id, enqueued_at, outbox.next_id() AS new_id
          FROM (SELECT *, sum(size) OVER (ROWS UNBOUNDED PRECEDING) - size AS bytes_before
                FROM (SELECT * FROM outbox.scheduled WHERE deliver_at <= now()
                      ORDER BY deliver_at, id LIMIT max_events FOR UPDATE SKIP LOCKED) due) sized
          WHERE bytes_before < max_bytes) chosen;
    IF old_ids IS NULL THEN
        RETURN ARRAY[]::bigint[];
    END IF;

    UPDATE outbox.message m SET id = new_ids[width_bucket(m.id, old_ids)], slot = new_slot
    WHERE outbox.is_listed(m.id, m.enqueued_at, old_ids, stamps);
    WITH moved AS (DELETE FROM outbox.scheduled WHERE id = ANY (old_ids) RETURNING *)
    INSERT INTO outbox.delivery
    SELECT new_ids[width_bucket(id, old_ids)], enqueued_at, deliver_at, expires_at, size, attempts, excused_attempts,
           new_slot, destination, exchange, routing_key, ordering_key, failures
    FROM moved;
    RETURN new_ids;
END
$$;
