-- Runs a statement that the trigger would run, and takes it back. What fails over the table's own rows would soon
-- fail the application's inserts. Over a made-up row, only the outbox's own refusals mean anything.
CREATE OR REPLACE FUNCTION outbox.adopt_try(statement text, is_made_up boolean, hint text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = '50ms' AS $$
BEGIN
    PERFORM 'PRAGMA:disable:security_warnings'; -- the caller's own SQL, run with the caller's own rights
    EXECUTE statement;
    RAISE transaction_rollback;
EXCEPTION
    WHEN data_exception OR program_limit_exceeded OR integrity_constraint_violation THEN
        IF NOT is_made_up OR SQLERRM LIKE 'outbox: %' THEN
            RAISE invalid_parameter_value USING HINT = hint,
                MESSAGE = format('outbox: inserting a row%s would fail: %s',
                                 CASE WHEN NOT is_made_up THEN ' like the latest ones' END,
                                 replace(SQLERRM, 'outbox: ', ''));
        END IF;
    WHEN OTHERS THEN
        NULL; -- It worked, or it tells nothing: it may need a lock, or a setting that only a writer's session has.
END
$$;
