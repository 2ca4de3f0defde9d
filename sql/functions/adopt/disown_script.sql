CREATE OR REPLACE FUNCTION outbox.disown_script(source regclass) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    function regprocedure := (SELECT tgfoid FROM pg_trigger
                              WHERE tgrelid = source AND tgname = 'outbox_relay' AND tgparentid = 0);
BEGIN
    IF function IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = format('outbox: %s has not been adopted', source);
    END IF;
    RETURN format($script$DO $adopt$
DECLARE
    outbox_timeout text := current_setting('lock_timeout');
BEGIN
    PERFORM set_config('lock_timeout', '50ms', true); -- writers queue up behind a wait for the lock
    DROP TRIGGER outbox_relay ON %s;%s
    DROP FUNCTION %s;
    PERFORM set_config('lock_timeout', outbox_timeout, true);
END
$adopt$;
$script$,
        source,
        (SELECT format(E'\n    DROP TRIGGER IF EXISTS zz_outbox_relay ON %s;', source)
         FROM pg_class WHERE oid = source AND relkind = 'p'),
        function);
END
$$;

COMMENT ON FUNCTION outbox.disown_script IS
    'The SQL that undoes outbox.adopt_script. The events that the table has made are still published.';
