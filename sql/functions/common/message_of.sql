-- A delivery's message. The time matters because an id could be issued again.
CREATE OR REPLACE FUNCTION outbox.message_of(of_id bigint, in_slot smallint, at timestamptz)
RETURNS SETOF outbox.message
LANGUAGE sql STABLE AS $$
    SELECT * FROM outbox.message m WHERE m.id = of_id AND m.slot = in_slot AND m.enqueued_at = at
    UNION ALL
    SELECT * FROM outbox.message_kept m WHERE m.id = of_id AND m.enqueued_at = at
    LIMIT 1
$$;
