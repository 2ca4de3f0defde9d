CREATE OR REPLACE FUNCTION outbox.grant(role text, profile text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    p record;
BEGIN
    PERFORM 'PRAGMA:disable:security_warnings'; -- what goes into the statement unquoted is ours
    -- This also keeps out "public", which GRANT would take for everyone.
    IF NOT EXISTS (SELECT FROM pg_roles WHERE rolname = role) THEN
        RAISE undefined_object USING MESSAGE = format('outbox: there is no role %L', role), HINT = 'Create it first.';
    END IF;

    FOR p IN SELECT * FROM outbox.privileges_of(profile) LOOP
        EXECUTE format('GRANT %s %s ON %s %s TO %I',
                       p.privilege, '(' || array_to_string(p.columns, ', ') || ')', p.kind, p.object, role);
    END LOOP;
    IF NOT FOUND THEN
        RAISE invalid_parameter_value USING MESSAGE = format('outbox: there is no profile %L', profile),
            HINT = 'The profiles are application, consumer, relay, operator and monitor.';
    END IF;
    INSERT INTO outbox.grantee VALUES (role, profile) ON CONFLICT DO NOTHING;
END
$$;

COMMENT ON FUNCTION outbox.grant IS
    'Equips an existing role as application, consumer, relay, operator or monitor. Run it as the schema''s owner.';
