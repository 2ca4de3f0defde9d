-- Grants a profile to roles that exist, and remembers it.
CREATE OR REPLACE FUNCTION outbox.give_profile(profile text, roles text[], only_for oid[] DEFAULT NULL) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    statement text;
BEGIN
    PERFORM 'PRAGMA:disable:security_warnings'; -- what goes into the statement unquoted is ours
    FOR statement IN
        SELECT format('GRANT %s %s ON %s %s TO %s', p.privilege, '(' || array_to_string(p.columns, ', ') || ')', p.kind,
                      string_agg(p.object, ', '), (SELECT string_agg(quote_ident(r), ', ') FROM unnest(roles) r))
        FROM outbox.privileges_of(profile) p
        WHERE only_for IS NULL OR p.kind = 'SCHEMA'
           OR CASE p.kind WHEN 'TABLE' THEN to_regclass(p.object)::oid
                          ELSE to_regprocedure(p.object)::oid END = ANY (only_for)
        GROUP BY p.privilege, p.columns, p.kind
    LOOP
        EXECUTE statement;
    END LOOP;
    IF NOT FOUND THEN
        RAISE invalid_parameter_value USING MESSAGE = format('outbox: there is no profile %L', profile),
            HINT = 'The profiles are application, consumer, relay, operator and monitor.';
    END IF;
    INSERT INTO outbox.grantee SELECT unnest(roles), profile ON CONFLICT DO NOTHING;
END
$$;
