-- It reads only the catalog, so that it neither waits for an adopted table nor runs its owner's code.
CREATE OR REPLACE VIEW outbox.adopt_findings AS
WITH adopted AS MATERIALIZED (
    SELECT c.oid, format('%s.%I', relnamespace::regnamespace, relname) AS name, relkind, relowner::regrole AS owner,
           p.oid AS function, format('%s.%I()', pronamespace::regnamespace, proname) AS function_name,
           proowner::regrole AS runs_as, prosrc, tgenabled, tgargs,
           strpos(prosrc, 'outbox.guard_trigger(') > 0 AS is_guarded,
           prosrc ~ E'\n +(UPDATE|DELETE FROM) ' AS has_then
    FROM pg_trigger JOIN pg_class c ON c.oid = tgrelid JOIN pg_proc p ON p.oid = tgfoid
    WHERE tgname = 'outbox_relay' AND tgparentid = 0),

problem (oid, level, detail, advice, remedy) AS (
    SELECT oid, 'critical',
           format(CASE WHEN is_guarded THEN 'inserts into %s fail: it belongs to %s, but its trigger runs as %s'
                       ELSE 'the owner of %s, %s, can run code as %s through its trigger' END, name, owner, runs_as),
           'Give the trigger''s function to the table''s owner, as an administrator.',
           format('SELECT outbox.grant(%L, ''application''); ALTER FUNCTION %s OWNER TO %s',
                  pg_get_userbyid(owner), function_name, owner)
    FROM adopted WHERE NOT pg_has_role(owner, runs_as, 'MEMBER')

    UNION ALL
    SELECT oid, 'critical',
           format('inserts into %s fail: its trigger runs as %s, which may not enqueue', name, runs_as),
           'Give that role the profile "application".',
           format('SELECT outbox.grant(%L, ''application'')', pg_get_userbyid(runs_as))
    FROM adopted
    WHERE NOT has_schema_privilege(runs_as, 'outbox', 'USAGE')
       OR NOT CASE WHEN is_guarded THEN has_function_privilege(runs_as, to_regproc('outbox.enqueue_row'), 'EXECUTE')
                   ELSE has_any_column_privilege(runs_as, 'outbox.event', 'INSERT') END

    UNION ALL
    SELECT oid, 'critical', format('inserts into %s fail: it has been renamed', name), 'Adopt it again.', NULL
    FROM adopted WHERE strpos(prosrc, quote_literal(name) || '::regclass') = 0

    UNION ALL
    SELECT oid, 'critical', format('inserts into %s fail: it has no column %I any more', name, needed),
           'Adopt it again.', NULL
    FROM adopted, string_to_table(encode(tgargs, 'escape'), E'\\000') AS escaped,
         convert_from(decode(escaped, 'escape'), getdatabaseencoding()) AS needed
    WHERE needed <> '' AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = oid AND attname = needed::name)

    UNION ALL
    SELECT a.oid, 'critical', format('rows inserted into %s are not published: its trigger is disabled', part),
           'Enable it. The rows inserted meanwhile stay unpublished.',
           format('ALTER TABLE %s ENABLE TRIGGER outbox_relay', part)
    FROM adopted a JOIN pg_trigger t ON t.tgfoid = function JOIN pg_class c ON c.oid = tgrelid,
         format('%s.%I', relnamespace::regnamespace, relname) AS part
    WHERE t.tgenabled IN ('D', 'R') AND (c.oid = a.oid OR a.tgenabled NOT IN ('D', 'R'))

    UNION ALL
    SELECT oid, 'warning', format('rows inserted into %s are not published: it only inherits from %s',
                                  inhrelid::regclass, name),
           'Adopt it too.', NULL
    FROM adopted JOIN pg_inherits ON inhparent = oid
    WHERE relkind = 'r' AND inhrelid NOT IN (SELECT oid FROM adopted)

    UNION ALL
    SELECT oid, 'warning',
           format('rows that %s inserts into %s are not published: session_replication_role is replica', who, name),
           'That setting is for copies of rows, which were published where they came from. If these are new rows, '
           || CASE WHEN is_guarded THEN '' ELSE 'adopt the table again, and ' END || 'have the trigger fire always.',
           CASE WHEN is_guarded THEN format('ALTER TABLE %s ENABLE ALWAYS TRIGGER outbox_relay', name) END
    FROM adopted a, LATERAL (
        SELECT coalesce(nullif(setrole, 0)::regrole::text, 'any role') FROM pg_db_role_setting
        WHERE setdatabase IN (0, (SELECT oid FROM pg_database WHERE datname = current_database()))
          AND 'session_replication_role=replica' IN (SELECT lower(unnest(setconfig)))
          AND (setrole = 0 OR has_any_column_privilege(setrole, a.oid, 'INSERT'))
        UNION
        SELECT 'any role' FROM pg_settings s
        WHERE s.name = 'session_replication_role' AND setting = 'replica' AND source = 'configuration file'
    ) AS replica (who)
    WHERE tgenabled = 'O'

    UNION ALL
    SELECT oid, 'warning', format('rows that a subscription copies into %s are published again', name),
           'If their origin publishes them, do not have the trigger fire always.',
           format('ALTER TABLE %s ENABLE TRIGGER outbox_relay', name)
    FROM adopted
    WHERE tgenabled = 'A' AND EXISTS (SELECT FROM pg_subscription_rel JOIN pg_trigger ON tgrelid = srrelid
                                      WHERE tgfoid = function)

    UNION ALL
    SELECT oid, 'warning', format('%s can run code as %s by adding a trigger to %s', borrower, runs_as, relation),
           'Only the owner should be able to add triggers to a table that was adopted with --then.', remedy
    FROM (SELECT * FROM adopted WHERE has_then) a, outbox.adopt_borrowers(oid)

    UNION ALL
    SELECT oid, 'critical', format('%s can run code as %s through %s', borrower, runs_as, function_name),
           'Nobody else needs the right to execute a trigger''s function.',
           format('REVOKE ALL ON FUNCTION %s FROM %s', function_name, borrower)
    FROM adopted,
         aclexplode((SELECT coalesce(proacl, acldefault('f', proowner)) FROM pg_proc p WHERE p.oid = function)),
         coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC') AS borrower
    WHERE NOT is_guarded AND (grantee = 0 OR NOT pg_has_role(grantee, runs_as, 'MEMBER'))

    UNION ALL
    SELECT oid, 'notice', format('%s has the trigger of release 0.1.0', name),
           'Run adopt again, with the same arguments, as the table''s owner.', NULL
    FROM adopted WHERE NOT is_guarded),

-- Lesser problems wait until the worst are mended, and often go with them.
worst AS (SELECT * FROM problem
          ORDER BY array_position(ARRAY['critical', 'warning', 'notice'], level) FETCH FIRST ROW WITH TIES)
SELECT 'adopted' AS name, level, count(DISTINCT oid)::numeric AS value,
       string_agg(detail, '; ' ORDER BY detail) AS detail, string_agg(DISTINCT advice, ' ') AS advice,
       'psql -c ' || outbox.shell_word(string_agg(DISTINCT remedy, '; ')) AS command
FROM worst GROUP BY level;

COMMENT ON VIEW outbox.adopt_findings IS 'What outbox.health says about adopted tables. No row if all is well.';
