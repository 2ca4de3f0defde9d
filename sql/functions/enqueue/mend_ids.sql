-- Moves the sequence of event ids past those in use, and sets its mark.
CREATE OR REPLACE FUNCTION outbox.mend_ids(trust_mark boolean) RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE
    mark    bigint;
    drawn   bigint;
    highest bigint;
BEGIN
    PERFORM pg_advisory_xact_lock(outbox.lock_id('ids'));
    mark := outbox.least_next_id();

    -- Of writers that come together, only the first reads the tables. Two would abort each other under SERIALIZABLE.
    IF (trust_mark AND mark <= (SELECT last_value + is_called::integer FROM outbox.event_id_seq)) IS NOT TRUE THEN
        highest := greatest(mark - 1, (SELECT max(id) FROM outbox.message), (SELECT max(id) FROM inbox.review),
                            (SELECT max(event_id) FROM outbox.audit),
                            (SELECT max(id) FROM outbox.history_v1 WHERE outcome = 'discarded'),
                            (SELECT id FROM outbox.history_v1 ORDER BY settled_at DESC, id DESC LIMIT 1), 0);
        -- Read last, since writers may be drawing ids meanwhile.
        drawn := (SELECT last_value - (NOT is_called)::integer FROM outbox.event_id_seq);

        -- setval would set the sequence back if they passed the goal first, so a short way is walked.
        IF drawn < highest - 10000 THEN
            PERFORM setval('outbox.event_id_seq', highest);
        ELSIF drawn < highest THEN
            WHILE nextval('outbox.event_id_seq') < highest LOOP END LOOP;
        END IF;
        IF drawn < highest OR mark IS NULL THEN
            -- The leader's cursor may be past the ids that come next.
            PERFORM outbox.new_epoch();
            PERFORM setval('outbox.id_mark', 1000000 + greatest(highest, drawn) + 1);
        END IF;
    END IF;

    -- Sequences keep their values through a rollback, which frees the lock long before the caller commits.
    RAISE SQLSTATE 'OB999';
EXCEPTION WHEN SQLSTATE 'OB999' THEN
    RETURN;
END
$$;
