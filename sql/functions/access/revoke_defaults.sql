-- Takes back what ALTER DEFAULT PRIVILEGES has given away on the objects that migrate has just created.
CREATE OR REPLACE FUNCTION outbox.revoke_defaults(old_objects oid[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    statement text;
BEGIN
    PERFORM 'PRAGMA:disable:security_warnings'; -- regrole quotes itself
    PERFORM outbox.take_away(NULL, spared => old_objects);
    FOR statement IN
        SELECT format('REVOKE ALL ON SCHEMA %I FROM %s', n.nspname,
                      CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END)
        FROM pg_namespace n, aclexplode(n.nspacl) a
        WHERE n.nspname IN ('outbox', 'inbox') AND array_position(old_objects, n.oid) IS NULL
          AND a.grantee <> n.nspowner
    LOOP
        EXECUTE statement;
    END LOOP;
END
$$;
