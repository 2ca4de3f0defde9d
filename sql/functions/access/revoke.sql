CREATE OR REPLACE FUNCTION outbox.revoke(role text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    schema regnamespace;
BEGIN
    IF role = (SELECT pg_get_userbyid(relowner) FROM pg_class WHERE oid = 'outbox.grantee'::regclass) THEN
        RAISE invalid_parameter_value USING MESSAGE = format('outbox: %L owns the schema', role);
    END IF;
    DELETE FROM outbox.grantee g WHERE g.role = "revoke".role;
    PERFORM outbox.take_away(quote_ident(role)::regrole);

    -- The role may still need a schema for the application's own objects in it.
    FOR schema IN
        SELECT unnest('{outbox, inbox}'::regnamespace[])
        EXCEPT
        SELECT other.schema
        FROM (SELECT oid, pronamespace FROM pg_proc
              UNION ALL SELECT oid, relnamespace FROM pg_class WHERE relkind NOT IN ('i', 'I')) AS other (oid, schema)
        WHERE other.oid NOT IN (SELECT o.oid FROM outbox.own_objects() o)
    LOOP
        EXECUTE format('REVOKE ALL ON SCHEMA %I FROM %I', schema, role);
    END LOOP;
END
$$;

COMMENT ON FUNCTION outbox.revoke IS 'Takes away everything that a role has on the objects of outbox-relay.';
