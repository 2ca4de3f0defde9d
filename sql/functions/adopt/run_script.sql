CREATE OR REPLACE FUNCTION outbox.run_script(script text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM 'PRAGMA:disable:security_warnings'; -- the caller's own SQL, run with the caller's own rights
    EXECUTE script;
EXCEPTION
    WHEN insufficient_privilege THEN
        RAISE;
    WHEN syntax_error_or_access_rule_violation OR integrity_constraint_violation THEN
        RAISE invalid_parameter_value USING MESSAGE = 'outbox: ' || SQLERRM;
END
$$;

COMMENT ON FUNCTION outbox.run_script IS 'Runs what outbox.adopt_script or outbox.disown_script has written.';
