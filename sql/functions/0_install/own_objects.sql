-- What belongs to outbox-relay. The two schemas may hold the application's objects too.
CREATE OR REPLACE FUNCTION outbox.own_objects() RETURNS TABLE (oid oid, name text, kind text, owner oid, acl aclitem[])
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET enable_hashjoin = off SET enable_mergejoin = off AS $$
    WITH listed AS MATERIALIZED (
        SELECT name, split_part(name, '.', 1)::regnamespace AS schema, name LIKE '%()' AS is_function,
               rtrim(split_part(name, '.', 2), '()')::name AS short_name
        FROM jsonb_array_elements_text(outbox.installed() -> 'names') name
    ), relation AS (
        SELECT c.oid, listed.name, c.relowner, c.relacl FROM listed JOIN pg_class c ON c.relname = short_name
        WHERE c.relnamespace = schema AND NOT is_function)
    SELECT p.oid, listed.name, 'FUNCTION', p.proowner, coalesce(p.proacl, acldefault('f', p.proowner))
    FROM listed JOIN pg_proc p ON p.proname = short_name WHERE p.pronamespace = schema AND is_function
    UNION ALL
    SELECT c.oid, c.name, 'TABLE', c.relowner, c.relacl FROM relation c
    UNION ALL
    -- The sequences of identity columns.
    SELECT s.oid, NULL, 'TABLE', s.relowner, s.relacl
    FROM relation c JOIN pg_depend d ON d.refclassid = 'pg_class'::regclass AND d.refobjid = c.oid AND d.deptype = 'i'
    JOIN pg_class s ON d.classid = 'pg_class'::regclass AND s.oid = d.objid AND s.relkind = 'S'
$$;
