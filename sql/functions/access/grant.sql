CREATE OR REPLACE FUNCTION outbox.grant(role text, profile text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    -- GRANT would only warn, and grant nothing.
    IF NOT pg_has_role((SELECT relowner FROM pg_class WHERE oid = 'outbox.grantee'::regclass), 'USAGE') THEN
        RAISE insufficient_privilege USING MESSAGE = 'outbox: only the schema''s owner can grant a profile';
    END IF;
    -- This also keeps out "public", which GRANT would take for everyone.
    IF NOT EXISTS (SELECT FROM pg_roles WHERE rolname = role) THEN
        RAISE undefined_object USING MESSAGE = format('outbox: there is no role %L', role), HINT = 'Create it first.';
    END IF;
    -- After a restore without rights, PUBLIC may execute everything.
    PERFORM outbox.take_away(from_role => 0);
    PERFORM outbox.give_profile(profile, ARRAY[role]);
END
$$;

COMMENT ON FUNCTION outbox.grant IS
    'Equips an existing role as application, consumer, relay, operator or monitor. Run it as the schema''s owner.';
