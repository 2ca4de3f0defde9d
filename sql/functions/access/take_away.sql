-- Revokes what one role has on the schemas' own objects, or with NULL what any role has, except on those spared.
CREATE OR REPLACE FUNCTION outbox.take_away(from_role oid, spared oid[] DEFAULT '{}') RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    statement text;
BEGIN
    PERFORM 'PRAGMA:disable:security_warnings'; -- the names come quoted
    FOR statement IN
        SELECT format('REVOKE ALL ON %s %s FROM %s CASCADE', h.kind, string_agg(DISTINCT h.object, ', '), h.role)
        FROM outbox.rights_held(spared) h WHERE coalesce(h.grantee = from_role, true)
        GROUP BY h.kind, h.role
    LOOP
        EXECUTE statement;
    END LOOP;
END
$$;
