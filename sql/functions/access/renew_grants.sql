-- Extends each role's profile to new objects. A role whose use of the schema has been revoked by hand stays out.
CREATE OR REPLACE FUNCTION outbox.renew_grants() RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM outbox.take_away(from_role => 0);
    PERFORM outbox.give_profile(p.profile, array_agg(p.role))
    FROM outbox.role_profile p WHERE has_schema_privilege(p.oid, 'outbox', 'USAGE') GROUP BY p.profile;
END
$$;
