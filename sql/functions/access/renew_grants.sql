-- Extends each role's profile to new objects: all, or only these.
-- A role whose use of the schema has been revoked by hand stays out.
CREATE OR REPLACE FUNCTION outbox.renew_grants(only_for oid[] DEFAULT NULL) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM outbox.give_profile(p.profile, array_agg(p.role), only_for)
    FROM outbox.role_profile p WHERE has_schema_privilege(p.oid, 'outbox', 'USAGE') GROUP BY p.profile;
END
$$;
