-- What the scheduler needs to know between releases: how long until something in waiting is due or
-- expires (NULL for never), whether any key has events set aside, and whether to hold everything back.
CREATE OR REPLACE FUNCTION outbox.outlook(
    OUT next_due_ms bigint, OUT any_lines boolean, OUT all_paused boolean, OUT recalls bigint)
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    next_due timestamptz := least((SELECT min(due_at) FROM outbox.waiting),
                                  (SELECT min(expires_at) FROM outbox.waiting WHERE expires_at < 'infinity'));
    any_over boolean;
BEGIN
    SELECT bool_or(outbox.hold_is_over(h)), bool_or(h.exchange IS NULL AND NOT h.lifted)
    INTO any_over, all_paused FROM outbox.hold h;
    recalls := (SELECT c.recalls FROM outbox.recall_counter c WHERE c.singleton);

    next_due_ms := CASE WHEN any_over OR next_due <= now() THEN 0
        ELSE ceil(date_part('epoch', next_due - now()) * 1000) END;
    any_lines := EXISTS (SELECT FROM outbox.waiting WHERE ordering_key IS NOT NULL AND kind <> 'scheduled')
                 OR EXISTS (SELECT FROM outbox.review WHERE ordering_key IS NOT NULL);
END
$$;
