-- It has no rows. A role's privilege on one of its columns says which profile the role has, and unlike a row of
-- outbox.grantee, that outlasts a test cleaner, a dump of the schema alone, and a new name for the role.
CREATE OR REPLACE VIEW outbox.profile AS
SELECT true AS application, true AS consumer, true AS monitor, true AS operator, true AS relay WHERE false;

CREATE OR REPLACE VIEW outbox.role_profile AS
SELECT r.oid, r.rolname::text COLLATE "default" AS role, given.profile
FROM (SELECT to_regrole(quote_ident(role))::oid, profile FROM outbox.grantee
      UNION
      SELECT a.grantee, attname::text COLLATE "default" FROM pg_attribute, aclexplode(attacl) a
      WHERE attrelid = 'outbox.profile'::regclass) AS given (oid, profile)
JOIN pg_roles r USING (oid);

COMMENT ON VIEW outbox.profile IS 'Internal: its privileges mark the profiles of roles.';
COMMENT ON VIEW outbox.role_profile IS 'Internal: each profile that outbox.grant has given to a role.';
