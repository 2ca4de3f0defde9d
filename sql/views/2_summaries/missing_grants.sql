CREATE OR REPLACE VIEW outbox.missing_grants AS
SELECT g.role, g.profile, p.privilege, p.object
FROM outbox.role_profile g, outbox.privileges_of(g.profile) p
WHERE NOT CASE WHEN p.kind = 'SCHEMA' THEN has_schema_privilege(g.oid, p.object, p.privilege)
               WHEN p.kind = 'FUNCTION' THEN has_function_privilege(g.oid, p.object, p.privilege)
               WHEN p.columns IS NULL THEN has_table_privilege(g.oid, p.object, p.privilege)
               ELSE (SELECT bool_and(has_column_privilege(g.oid, p.object, name, p.privilege))
                     FROM unnest(p.columns) name)
          END;

COMMENT ON VIEW outbox.missing_grants IS 'Privileges that outbox.grant gave to a role, and that it no longer has.';
