-- What the messages take now, and what they will take once history.keep is full at the rate of the last two slots.
-- A short burst is spread over an hour.
CREATE OR REPLACE FUNCTION outbox.history_size(OUT bytes bigint, OUT projected bigint, OUT max_bytes bigint)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
BEGIN
    bytes := (SELECT sum(z.bytes) FROM outbox.slot_sizes() z) + pg_total_relation_size('outbox.message_kept')
             + pg_total_relation_size('outbox.receipt') + pg_total_relation_size('outbox.history_v1');
    SELECT r.max_bytes,
           recent.growth * 1.2 * extract(epoch FROM r.keep)
               / extract(epoch FROM greatest(now() - recent.since, least(r.keep, '1 hour'), '1 second'))
    INTO max_bytes, projected
    FROM outbox.retention r,
         (SELECT sum(growth) AS growth, min(opened_at) AS since
          FROM (SELECT z.bytes - s.opened_bytes AS growth, s.opened_at
                FROM outbox.slot s JOIN outbox.slot_sizes() z USING (number)
                ORDER BY s.opened_at DESC LIMIT 2) latest) recent;
    projected := greatest(projected, 0);
END
$$;
