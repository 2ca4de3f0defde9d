CREATE OR REPLACE FUNCTION inbox.fail(id bigint, attempt integer, reason text, fatal boolean DEFAULT false) RETURNS text
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    p        inbox.pending;
    delay_ms bigint;
BEGIN
    SELECT * INTO p FROM inbox.pending t WHERE t.id = fail.id AND t.attempts = attempt AND t.state = 'taken' FOR UPDATE;
    IF NOT FOUND THEN
        RETURN 'lost';
    END IF;

    delay_ms := (inbox.delays_ms(p.queue))[p.attempts - p.excused];
    IF NOT inbox.note_failure(p, CASE WHEN fatal THEN 'fatal' ELSE 'failed' END, left(coalesce(reason, ''), 2000),
                              give_up => fatal OR delay_ms IS NULL) THEN
        RETURN 'review';
    END IF;
    UPDATE inbox.pending t SET state = 'retrying', due_at = clock_timestamp() + delay_ms * interval '1 millisecond'
    WHERE t.id = p.id;
    RETURN 'retrying';
END
$$;

COMMENT ON FUNCTION inbox.fail IS
    'Reports a failure, after the business change is rolled back. Returns retrying, review, or lost if the lease was.';
