-- What belongs to outbox-relay. The two schemas may hold the application's objects too.
CREATE OR REPLACE FUNCTION outbox.own_objects()
RETURNS TABLE (oid oid, name text, kind text, object text, owner oid, acl aclitem[])
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH listed (name) AS MATERIALIZED (SELECT jsonb_array_elements_text(outbox.installed() -> 'names')),
    relation AS (
        SELECT c.*, listed.name FROM pg_class c JOIN listed ON name = c.relnamespace::regnamespace || '.' || c.relname
        WHERE c.relnamespace IN ('outbox'::regnamespace, 'inbox'::regnamespace))
    SELECT p.oid, listed.name, 'FUNCTION', p.oid::regprocedure::text, p.proowner,
           coalesce(p.proacl, acldefault('f', p.proowner))
    FROM pg_proc p JOIN listed ON name = p.pronamespace::regnamespace || '.' || p.proname || '()'
    WHERE p.pronamespace IN ('outbox'::regnamespace, 'inbox'::regnamespace)
    UNION ALL
    SELECT c.oid, c.name, 'TABLE', c.oid::regclass::text, c.relowner, c.relacl FROM relation c
    UNION ALL
    -- The sequences of identity columns.
    SELECT s.oid, NULL, 'TABLE', s.oid::regclass::text, s.relowner, s.relacl
    FROM relation c JOIN pg_depend d ON d.refclassid = 'pg_class'::regclass AND d.refobjid = c.oid
    JOIN pg_class s ON d.classid = 'pg_class'::regclass AND s.oid = d.objid AND s.relkind = 'S'
$$;
