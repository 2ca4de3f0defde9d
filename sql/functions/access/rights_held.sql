-- Every privilege on the schemas' own objects, but the owner's, and those on the objects spared.
-- A grantee of 0 is PUBLIC.
CREATE OR REPLACE FUNCTION outbox.rights_held(spared oid[] DEFAULT '{}')
RETURNS TABLE (grantee oid, role text, privilege text, kind text, oid oid, object text, column_name text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT a.grantee, CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END, a.privilege_type, o.kind,
           o.oid, CASE o.kind WHEN 'TABLE' THEN o.oid::regclass::text ELSE o.oid::regprocedure::text END,
           target.column_name
    FROM (SELECT * FROM outbox.own_objects() WHERE array_position(spared, oid) IS NULL OFFSET 0) o,
         LATERAL (SELECT NULL, o.acl
                  UNION ALL
                  SELECT attname::text, attacl FROM pg_attribute
                  WHERE o.kind = 'TABLE' AND attrelid = o.oid AND attacl IS NOT NULL) AS target (column_name, acl),
         aclexplode(target.acl) a
    WHERE a.grantee <> o.owner
$$;
