CREATE OR REPLACE FUNCTION outbox.revoke(role text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF role = (SELECT pg_get_userbyid(nspowner) FROM pg_namespace WHERE nspname = 'outbox') THEN
        RAISE invalid_parameter_value USING MESSAGE = format('outbox: %L owns the schema', role);
    END IF;
    EXECUTE format('REVOKE ALL ON ALL TABLES IN SCHEMA outbox, inbox FROM %I', role);
    EXECUTE format('REVOKE ALL ON ALL FUNCTIONS IN SCHEMA outbox, inbox FROM %I', role);
    EXECUTE format('REVOKE ALL ON SCHEMA outbox, inbox FROM %I', role);
    DELETE FROM outbox.grantee g WHERE g.role = "revoke".role;
END
$$;

COMMENT ON FUNCTION outbox.revoke IS 'Takes away everything that a role has in the outbox and inbox schemas.';
