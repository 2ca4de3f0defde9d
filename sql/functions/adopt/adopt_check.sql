-- Refuses a table on which the trigger would miss rows, fail an insert, or lend a role.
--
-- Reading or changing a table runs its owner's code: casts, policies, checks and triggers. So only the owner adopts.
-- Switching to that role here would protect nobody, since such code can switch back.
CREATE OR REPLACE FUNCTION outbox.adopt_check(source regclass, afterwards text) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    t       pg_class := (SELECT c FROM pg_class c WHERE c.oid = source);
    owner   regrole := t.relowner;
    refusal record;
BEGIN
    IF t.oid IS NULL OR t.relkind NOT IN ('r', 'p') OR t.relpersistence = 't' OR outbox.is_ours(source) THEN
        RAISE invalid_parameter_value USING MESSAGE = format('outbox: %s is not a table of the application''s', source);
    ELSIF pg_get_userbyid(owner) <> current_user THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('outbox: only its owner, %s, may adopt %s', owner, source),
            DETAIL = 'The owner''s triggers and casts would run with your rights.',
            HINT = format('Connect as %1$s, which needs the profile "application". If it cannot log in, use SET ROLE, '
                          'or PGOPTIONS=''-c role=%1$s''.', owner);
    END IF;

    SELECT * INTO refusal FROM (
        SELECT format('other tables inherit from %s, and their rows would not meet its trigger', source),
               'Adopt each of them, or use declarative partitioning.'
        FROM pg_inherits WHERE inhparent = source AND t.relkind = 'r'
        UNION ALL
        SELECT format('the rule %I keeps inserted rows out of %s', rulename, source),
               'Adopt the table that gets them.'
        FROM pg_rewrite WHERE ev_class = source AND ev_type = '3' AND is_instead
        UNION ALL
        SELECT format('%s shares rows with %s, which is adopted', source, tgrelid::regclass),
               'Adopt that one again, or undo it first.'
        FROM pg_trigger
        WHERE tgname = 'outbox_relay' AND tgparentid = 0 AND tgrelid <> source
          AND tgrelid IN (SELECT relid FROM pg_partition_tree(source) UNION SELECT pg_partition_ancestors(source))
        UNION ALL
        SELECT format('the trigger of %s runs as %s', source, proowner::regrole),
               format('First have an administrator run ALTER FUNCTION %s OWNER TO %s.', p.oid::regprocedure, owner)
        FROM pg_trigger JOIN pg_proc p ON p.oid = tgfoid
        WHERE tgrelid = source AND tgname = 'outbox_relay' AND proowner <> owner
        UNION ALL
        SELECT format('with --then, a trigger that %s adds to %s would run as %s', borrower, relation, owner),
               format('First run %s.', remedy)
        FROM outbox.adopt_borrowers(source) WHERE afterwards IS NOT NULL
        UNION ALL
        SELECT format('the policies of %s bind its owner, and could hide a row from --then', source),
               'Leave --then out, or use NO FORCE ROW LEVEL SECURITY.'
        WHERE afterwards IS NOT NULL AND row_security_active(source)
        UNION ALL
        SELECT format('%s refers to the rows that --then would delete', conrelid::regclass),
               'Mark them instead, as in --then "sent_at = now()".'
        FROM pg_constraint WHERE confrelid = source AND lower(afterwards) = 'delete'
    ) AS refusals (message, hint) LIMIT 1;
    IF FOUND THEN
        RAISE invalid_parameter_value USING MESSAGE = 'outbox: ' || refusal.message, HINT = refusal.hint;
    END IF;
END
$$;
