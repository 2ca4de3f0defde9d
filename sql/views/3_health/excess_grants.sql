CREATE OR REPLACE VIEW outbox.excess_grants AS
SELECT h.grantee, h.role, h.privilege, h.object, h.column_name FROM outbox.rights_held() h
EXCEPT
SELECT g.oid, g.oid::regrole::text, p.privilege, p.object, unnest(coalesce(p.columns, '{NULL}'))
FROM outbox.role_profile g, outbox.privileges_of(g.profile) p;

COMMENT ON VIEW outbox.excess_grants IS 'Internal: privileges that roles hold beyond their profiles.';
