REVOKE ALL ON ALL FUNCTIONS IN SCHEMA outbox, inbox FROM PUBLIC;

-- A role whose use of the schema has been revoked by hand stays out.
PERFORM outbox.grant(g.role, g.profile)
FROM outbox.grantee g JOIN pg_roles r ON r.rolname = g.role
WHERE has_schema_privilege(r.oid, 'outbox', 'USAGE');
