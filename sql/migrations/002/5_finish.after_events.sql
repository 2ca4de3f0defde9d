DECLARE
    old_tables constant regclass[] := '{outbox.event_v1, outbox.waiting_v1, outbox.review_v1, outbox.history_v1}';
    definition text;
    stranded   text;
    given      record;
BEGIN
    FOR definition IN SELECT value FROM jsonb_each_text(current_setting('outbox.users_definitions')::jsonb) LOOP
        BEGIN
            EXECUTE definition;
        EXCEPTION WHEN syntax_error_or_access_rule_violation OR feature_not_supported THEN
            NULL; -- It is named below.
        END;
    END LOOP;

    -- Whatever else a user has attached to the old tables would be dropped, or silently stop working.
    SELECT string_agg(DISTINCT regexp_replace(name, '^rule _RETURN on |_v1[[:>:]]', '', 'g'), ', ') INTO stranded
    FROM pg_class t JOIN pg_type row_type ON row_type.oid = t.reltype,
         LATERAL (
             SELECT pg_describe_object(d.classid, d.objid, d.objsubid) FROM pg_depend d
             WHERE d.refobjid = ANY (ARRAY[t.oid, t.reltype, row_type.typarray]) AND d.deptype <> 'i'
               AND d.refclassid IN (t.tableoid, row_type.tableoid)
               AND CASE d.classid
                   WHEN 'pg_attrdef'::regclass THEN false
                   WHEN 'pg_statistic_ext'::regclass THEN false
                   WHEN 'pg_class'::regclass THEN NOT EXISTS (
                       SELECT FROM pg_index WHERE indexrelid = d.objid AND NOT indisunique)
                   WHEN 'pg_constraint'::regclass THEN NOT EXISTS (
                       SELECT FROM pg_constraint
                       WHERE oid = d.objid AND (contype IN ('p', 't', 'n') OR conname = 'waiting_kind_check'))
                   WHEN 'pg_trigger'::regclass THEN NOT EXISTS (
                       SELECT FROM pg_trigger WHERE oid = d.objid AND (tgisinternal OR tgname = 'commit_event'))
                   WHEN 'pg_rewrite'::regclass THEN NOT EXISTS (
                       SELECT FROM pg_rewrite WHERE oid = d.objid AND rulename = '_RETURN' AND outbox.is_ours(ev_class))
                   WHEN 'pg_proc'::regclass THEN d.objid NOT IN (SELECT o.oid FROM outbox.own_objects() o)
                   ELSE true END
             UNION ALL
             SELECT pg_describe_object(t.tableoid, t.oid, attnum) FROM pg_attribute
             WHERE attrelid = t.oid AND attnum > 0 AND NOT attisdropped
               AND attname NOT IN (SELECT attname FROM pg_attribute
                                   WHERE attrelid = ('outbox.' || left(t.relname, -3))::regclass)
         ) AS attached (name)
    WHERE t.oid = ANY (old_tables);
    IF stranded IS NOT NULL THEN
        RAISE dependent_objects_still_exist USING
            MESSAGE = format('outbox: this upgrade replaces four tables with views, and cannot carry over: %s', stranded),
            HINT = 'Drop them and run migrate again; see the changelog for what can take their place. '
                   'Nothing has changed.';
    END IF;

    -- What was granted by hand passes to the views, and to the functions that now do a part of the work.
    FOR given IN
        WITH held AS (
            SELECT left(c.relname, -3) AS name, target.column_name, a.grantee, a.privilege_type
            FROM pg_class c,
                 LATERAL (SELECT NULL, c.relacl
                          UNION ALL SELECT attname, attacl FROM pg_attribute WHERE attrelid = c.oid)
                     AS target (column_name, acl),
                 aclexplode(target.acl) a
            WHERE c.oid = ANY (old_tables)
              AND a.grantee NOT IN (0, c.relowner) AND a.privilege_type IN ('SELECT', 'INSERT'))
        SELECT format('%s ON outbox.%I', string_agg(privilege_type || coalesce(' (' || column_name || ')', ''), ', '),
                      name) AS privilege, grantee
        FROM held GROUP BY name, grantee
        UNION
        SELECT 'EXECUTE ON FUNCTION outbox.refuse_insert', grantee FROM held
        WHERE name = 'event' AND privilege_type = 'INSERT'
        UNION
        SELECT needs.privilege, a.grantee
        FROM (VALUES ('outbox.enqueue', 'EXECUTE ON FUNCTION outbox.add_event'),
                     ('outbox.enqueue_bytes', 'EXECUTE ON FUNCTION outbox.add_event'),
                     ('inbox.is_newer', 'EXECUTE ON FUNCTION inbox.note_version'),
                     ('outbox.schema_version', 'EXECUTE ON FUNCTION outbox.installed'),
                     ('outbox.totals', 'EXECUTE ON FUNCTION outbox.history_size, inbox.oldest_due'))
                 AS needs (function, privilege)
        JOIN pg_proc p ON p.proname = split_part(function, '.', 2)::name
            AND p.pronamespace = split_part(function, '.', 1)::regnamespace,
        aclexplode(p.proacl) a
        WHERE a.grantee NOT IN (0, p.proowner)
    LOOP
        EXECUTE format('GRANT %s TO %s', given.privilege, given.grantee::regrole);
    END LOOP;

    FOR given IN SELECT DISTINCT a.grantee FROM pg_class c, aclexplode(c.relacl) a
                 WHERE c.oid = 'outbox.history_v1'::regclass AND a.grantee NOT IN (0, c.relowner) LOOP
        EXECUTE format('REVOKE ALL ON outbox.history_v1 FROM %s CASCADE', given.grantee::regrole);
    END LOOP;
END;

DROP TABLE outbox.event_v1, outbox.waiting_v1, outbox.review_v1;
