-- Moves the schema's sequences past the ids in use. A copy made by logical replication, as in an upgrade, has the
-- rows but not the sequences; new events would then overtake older ones of their key, or collide with them.
--
-- What the application has already enqueued in the copy is renumbered to follow the rest. For that, and only when
-- the sequence is behind, writers are held up for a moment.
CREATE OR REPLACE FUNCTION outbox.mend_sequences() RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE
    latest    record;
    highest   bigint;
    drawn     bigint;
    copied_at timestamptz;
BEGIN
    PERFORM 'PRAGMA:disable:security_warnings'; -- what goes into the statement is a number
    PERFORM setval('outbox.hold_id_seq', max(id)) FROM outbox.hold
    HAVING max(id) > coalesce(pg_sequence_last_value('outbox.hold_id_seq'), 0);
    PERFORM setval('outbox.original_edit_id_seq', max(edit_id)) FROM outbox.original
    HAVING max(edit_id) > coalesce(pg_sequence_last_value('outbox.original_edit_id_seq'), 0);
    PERFORM setval('inbox.message_id_seq', max(id)) FROM inbox.message
    HAVING max(id) > coalesce(pg_sequence_last_value('inbox.message_id_seq'), 0);

    SELECT id, settled_at INTO latest FROM outbox.history ORDER BY settled_at DESC, id DESC LIMIT 1;
    highest := greatest((SELECT max(id) FROM outbox.event), (SELECT max(id) FROM outbox.waiting),
                        (SELECT max(id) FROM outbox.review), latest.id,
                        (SELECT max(id) FROM outbox.history WHERE outcome = 'discarded'));
    IF highest IS NULL OR highest <= (SELECT last_value - (NOT is_called)::integer FROM outbox.event_id_seq) THEN
        RETURN;
    END IF;

    PERFORM outbox.lock_lines();
    BEGIN
        SET LOCAL lock_timeout = '50ms';
        LOCK outbox.event IN SHARE ROW EXCLUSIVE MODE;
    EXCEPTION WHEN lock_not_available THEN
        RAISE lock_not_available USING
            MESSAGE = 'outbox.event_id_seq is behind the ids in use, and an open transaction keeps it from moving',
            HINT = 'Publishing starts once the transactions that have enqueued events have ended.';
    END;
    drawn := (SELECT last_value FROM outbox.event_id_seq);
    -- The last moment known to precede the copy: when an id that this sequence has not reached was drawn or settled.
    copied_at := (
        SELECT max(at)
        FROM (SELECT greatest(enqueued_at, deliver_at) FROM outbox.event WHERE id >= least(drawn + 1, highest)
              UNION ALL
              SELECT greatest(enqueued_at, CASE WHEN kind <> 'scheduled' THEN deliver_at END)
              FROM outbox.waiting WHERE id >= least(drawn + 1, highest)
              UNION ALL
              SELECT greatest(enqueued_at, deliver_at) FROM outbox.review WHERE id >= least(drawn + 1, highest)
              UNION ALL
              SELECT latest.settled_at WHERE latest.id >= least(drawn + 1, highest)) earlier (at)
        WHERE at <= now());
    highest := greatest(highest, drawn);

    WITH moved AS (DELETE FROM outbox.event e WHERE e.id <= drawn AND e.enqueued_at > copied_at RETURNING e AS event)
    INSERT INTO outbox.event OVERRIDING SYSTEM VALUE
    SELECT renumbered.*
    FROM moved, jsonb_populate_record(event, jsonb_build_object('id', (event).id + highest)) renumbered;
    UPDATE outbox.waiting SET id = id + highest WHERE id <= drawn AND enqueued_at > copied_at;

    -- Unlike setval, this commits or rolls back with the renumbering.
    EXECUTE format('ALTER SEQUENCE outbox.event_id_seq RESTART WITH %s', highest + drawn + 1);
END
$$;
