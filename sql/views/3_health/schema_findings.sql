CREATE OR REPLACE VIEW outbox.schema_findings AS
SELECT 'schema' AS name, 'critical' AS level,
       format('%s functions, views or triggers are missing, or not as installed, such as %s', count(*),
              array_to_string((array_agg(altered ORDER BY altered))[1:5], ', ')) AS detail,
       'Have them installed again. No data changes.' AS advice, 'outbox-relay migrate' AS command
FROM outbox.altered_definitions() altered HAVING count(*) > 0

UNION ALL
SELECT 'grants', 'critical',
       format('role %L lacks %s of the privileges of its profile, such as %s', role, count(*),
              min(privilege || ' on ' || object)),
       'Grant the profile again, as the owner of the schema. If this is another role that has taken the name, '
           'use outbox.revoke instead.',
       'psql -c ' || outbox.shell_word(format('SELECT outbox.grant(%L, %L)', role, profile))
FROM outbox.missing_grants GROUP BY role, profile

UNION ALL
-- A role with no profile was given its rights by hand, presumably on purpose.
SELECT 'grants', CASE WHEN e.grantee = 0 THEN 'critical' WHEN given.profiles IS NULL THEN 'notice' ELSE 'warning' END,
       format('%s has %s privileges that no profile gives it, such as %s', e.role, count(*),
              min(e.privilege || ' on ' || e.object)),
       CASE e.grantee WHEN 0 THEN 'A restore without rights leaves them so. Take them away.'
                      ELSE 'If that is not meant, take them away, as the owner of the schema.' END,
       CASE e.grantee WHEN 0 THEN 'outbox-relay migrate'
                      ELSE 'psql -c ' || outbox.shell_word(
                          format('SELECT outbox.revoke(%L)%s', pg_get_userbyid(e.grantee), given.profiles)) END
FROM outbox.excess_grants e
LEFT JOIN (SELECT oid, string_agg(format(', outbox.grant(%L, %L)', role, profile), '') AS profiles
           FROM outbox.role_profile GROUP BY oid) given ON given.oid = e.grantee
GROUP BY e.grantee, e.role, given.profiles;

COMMENT ON VIEW outbox.schema_findings IS 'Internal: what doctor says about definitions and rights.';
