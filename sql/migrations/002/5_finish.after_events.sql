DECLARE
    users_view record;
    given      record;
BEGIN
    FOR users_view IN SELECT * FROM jsonb_each_text(current_setting('outbox.users_views')::jsonb) LOOP
        BEGIN
            EXECUTE users_view.value;
        EXCEPTION WHEN syntax_error_or_access_rule_violation THEN
            RAISE dependent_objects_still_exist USING
                MESSAGE = format('outbox: %s reads a table that this upgrade replaces with a view', users_view.key),
                HINT = 'Drop it, run migrate, and create it again. Nothing has changed.';
        END;
    END LOOP;

    -- What was granted by hand passes to the views, and to the functions that now do a part of the work.
    FOR given IN
        WITH held AS (
            SELECT left(c.relname, -3) AS name, target.column_name, a.grantee, a.privilege_type
            FROM pg_class c,
                 LATERAL (SELECT NULL, c.relacl
                          UNION ALL SELECT attname, attacl FROM pg_attribute WHERE attrelid = c.oid)
                     AS target (column_name, acl),
                 aclexplode(target.acl) a
            WHERE c.oid = ANY ('{outbox.event_v1, outbox.waiting_v1, outbox.review_v1, outbox.history_v1}'::regclass[])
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
