-- Goes one stretch of ids further through a slot, carrying what is still needed to message_kept. Returns false if it
-- meets such a message and may not carry it.
CREATE OR REPLACE FUNCTION outbox.clear_slot(s outbox.slot, carry boolean) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    first   bigint;
    last    bigint;
    next_id bigint;
    needed  bigint[];
BEGIN
    SELECT greatest(min(id), s.carried_through + 1), max(id) INTO first, last FROM outbox.message WHERE slot = s.number;
    next_id := least((SELECT min(id) FROM outbox.undelivered WHERE id >= first),
                     (SELECT min(block) FROM outbox.receipt WHERE block >= outbox.block_of(first)));
    IF (next_id <= last AND first <= last) IS NOT TRUE THEN
        UPDATE outbox.slot SET cleared_at = now() WHERE number = s.number;
        RETURN true;
    END IF;

    first := greatest(first, next_id);
    last := first + 1023;
    needed := ARRAY(
        SELECT id
        FROM (SELECT m.id, sum(m.size) OVER (ORDER BY m.id) - m.size AS bytes_before FROM outbox.message m
              WHERE m.slot = s.number AND m.id = ANY (ARRAY(SELECT * FROM outbox.ids_in_use(first, last)))) sized
        WHERE bytes_before < 4 * 1024 * 1024 ORDER BY id);

    IF needed <> '{}' THEN
        IF NOT carry THEN
            RETURN false;
        END IF;
        -- An edit or an erasure that waited for a row that moves would fail.
        PERFORM outbox.lock_lines();
        UPDATE outbox.message SET slot = 8 WHERE slot = s.number AND id = ANY (needed);
        last := needed[cardinality(needed)];
    END IF;
    UPDATE outbox.slot SET carried_through = last WHERE number = s.number;
    RETURN true;
END
$$;
