-- Takes one step in the life of a slot of outbox.message, and returns whether there may be another to take.
--
--     current -> closed -> cleared -> empty
--
-- A slot is current for about a sixth of history.keep. It is cleared when none of its messages is needed any more,
-- which for most takes history.keep; the rest are carried to message_kept when its time is up. Then it is truncated.
CREATE OR REPLACE FUNCTION outbox.turn_ring(keep_ms bigint, max_bytes bigint) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET lock_timeout = '100ms' AS $$
#variable_conflict use_variable
DECLARE
    keep       interval := keep_ms * interval '1 millisecond';
    is_too_big boolean;
    s          outbox.slot;
BEGIN
    INSERT INTO outbox.retention (keep, max_bytes)
    SELECT keep, max_bytes EXCEPT SELECT r.keep, r.max_bytes FROM outbox.retention r
    ON CONFLICT (singleton) DO UPDATE SET keep = excluded.keep, max_bytes = excluded.max_bytes;

    -- Nothing is published without a leader, so a slot's time counts from when a leader first sees it in use.
    DELETE FROM outbox.slot WHERE number = ANY (ARRAY(SELECT number FROM outbox.slot_sizes() WHERE is_empty));
    INSERT INTO outbox.slot (number, opened_bytes) SELECT number, bytes FROM outbox.slot_sizes() WHERE NOT is_empty
    ON CONFLICT DO NOTHING;

    -- Seven turns last longer than a slot's life, so the next is empty in time. If none is, the current one stays.
    PERFORM setval('outbox.current_slot', free.number)
    FROM outbox.slot used JOIN outbox.slot_sizes() size USING (number),
         LATERAL (SELECT number FROM outbox.slot_sizes() WHERE is_empty
                  ORDER BY (number - used.number + 8) % 8 LIMIT 1) free
    WHERE used.number = outbox.slot_now()
      AND (used.opened_at < now() - (keep * 1.25 + interval '40 seconds') / 7 OR size.bytes > max_bytes / 7);

    is_too_big := coalesce((SELECT sum(bytes) > max_bytes FROM outbox.slot JOIN outbox.slot_sizes() USING (number)
                            WHERE cleared_at IS NULL), false);
    FOR s IN SELECT * FROM outbox.slot WHERE number <> outbox.slot_now() ORDER BY opened_at LOOP
        IF (CASE WHEN s.cleared_at IS NOT NULL
                 THEN outbox.empty_slot(s, CASE WHEN max_bytes IS NULL THEN least(keep / 50, '5 minutes') ELSE '0' END)
                 WHEN s.opened_at < now() - keep * 1.2 - interval '20 seconds' THEN outbox.clear_slot(s, carry => true)
                 WHEN is_too_big THEN outbox.give_up_slot(s)
                 WHEN s.opened_at < now() - keep THEN outbox.clear_slot(s, carry => false) END) THEN
            RETURN true;
        END IF;
    END LOOP;
    RETURN false;
END
$$;
