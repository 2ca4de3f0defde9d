CREATE OR REPLACE VIEW outbox.missing_grants AS
SELECT g.role, g.profile, p.privilege, p.object
FROM outbox.grantee g JOIN pg_roles r ON r.rolname = g.role, outbox.privileges_of(g.profile) p
WHERE NOT CASE WHEN p.kind = 'SCHEMA' THEN has_schema_privilege(r.oid, p.object, p.privilege)
               WHEN p.kind = 'FUNCTION' THEN has_function_privilege(r.oid, p.object, p.privilege)
               WHEN p.columns IS NULL THEN has_table_privilege(r.oid, p.object, p.privilege)
               ELSE (SELECT bool_and(has_column_privilege(r.oid, p.object, name, p.privilege))
                     FROM unnest(p.columns) name)
          END;

COMMENT ON VIEW outbox.missing_grants IS 'Privileges that outbox.grant gave to a role, and that it no longer has.';
