-- Runs the caller's script with the caller's rights. Writers queue up behind a statement that waits for its lock, so
-- it gives up early.
CREATE OR REPLACE FUNCTION outbox.run_briefly(script text) RETURNS void
LANGUAGE plpgsql SET lock_timeout = '50ms' AS $$
BEGIN
    PERFORM 'PRAGMA:disable:security_warnings';
    EXECUTE script;
EXCEPTION WHEN syntax_error OR undefined_column OR undefined_function OR datatype_mismatch OR cannot_coerce THEN
    RAISE invalid_parameter_value USING MESSAGE = 'outbox: ' || SQLERRM;
END
$$;
