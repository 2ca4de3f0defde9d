-- What the scheduler needs to know between releases: how long until something that waits is due or
-- expires (NULL for never), whether any key has events set aside, and whether to hold everything back.
CREATE OR REPLACE FUNCTION outbox.outlook(
    OUT next_due_ms bigint, OUT any_lines boolean, OUT all_paused boolean, OUT recalls bigint)
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET lock_timeout = '100ms' AS $$
DECLARE
    next_due timestamptz;
    any_over boolean;
BEGIN
    next_due := least((SELECT min(due_at) FROM outbox.aside), (SELECT min(deliver_at) FROM outbox.scheduled),
                      (SELECT min(expires_at) FROM outbox.aside WHERE expires_at < 'infinity' AND kind <> 'review'));
    SELECT bool_or(outbox.hold_is_over(h)), bool_or(h.exchange IS NULL AND NOT h.lifted)
    INTO any_over, all_paused FROM outbox.hold h;
    recalls := (SELECT c.recalls FROM outbox.recall_counter c WHERE c.singleton);

    next_due_ms := CASE WHEN any_over OR next_due <= now() THEN 0
        ELSE ceil(date_part('epoch', next_due - now()) * 1000) END;
    any_lines := (SELECT min(ordering_key) FROM outbox.aside) IS NOT NULL;
END
$$;
