-- The script's lock waits for the open writers and keeps new ones out until the commit. So each row is either
-- taken over or meets the trigger, and the old ones come first. Its statements run even when there is nothing to
-- take over, which proves them and the caller's rights before the application depends on them.
CREATE OR REPLACE FUNCTION outbox.adopt_script(
    source regclass, mapping jsonb, unsent text DEFAULT NULL, order_by text DEFAULT NULL, afterwards text DEFAULT NULL)
RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    query       record;
    primary_key record;
    named       record;
    is_unsent   text := coalesce(outbox.adopt_column(source, unsent), '(' || unsent || ')', '(false)');
    is_taken    text;
    -- The line's end keeps a comment in the assignments from swallowing the condition.
    finish_rows text := CASE WHEN lower(afterwards) = 'delete' THEN format('DELETE FROM %s', source)
                             WHEN afterwards IS NOT NULL THEN format('UPDATE %s SET %s', source, afterwards)
                        END || E'\n        WHERE ';
    take_over   text;
BEGIN
    PERFORM outbox.adopt_check(source, afterwards);
    SELECT * INTO query FROM outbox.adopt_query(source, mapping);
    SELECT * INTO primary_key FROM outbox.adopt_key(source);
    SELECT string_agg(quote_literal(attname), ', ') AS columns,
           min(attname::text) FILTER (WHERE attgenerated = 'v') AS virtual
    INTO named
    FROM outbox.adopt_names(source, concat_ws(E'\n', afterwards || E'\n' || primary_key.columns,
        (SELECT string_agg(coalesce(outbox.adopt_column(source, value), value), ' ') FROM jsonb_each_text(mapping))));

    IF order_by IS NULL AND primary_key.serial IS NULL AND lower(is_unsent) <> '(false)'
       AND mapping ->> 'ordering_key' IS NOT NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'outbox: nothing tells the order of the unsent rows',
            HINT = 'Give --order-by, such as a time. If rows are never updated or deleted, ctid is their order.';
    ELSIF afterwards IS NOT NULL AND primary_key.columns IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = format('outbox: --then needs a primary key on %s', source);
    ELSIF named.virtual IS NOT NULL THEN
        RAISE invalid_parameter_value USING HINT = 'Map its expression instead.',
            MESSAGE = format('outbox: a trigger cannot read the virtual column %I', named.virtual);
    ELSIF concat(mapping, afterwards, unsent, order_by, source, primary_key.columns) ~ '\$(adopt|trigger)\$' THEN
        RAISE invalid_parameter_value USING MESSAGE = 'outbox: $adopt$ and $trigger$ cannot be used as quotes here';
    END IF;
    PERFORM outbox.adopt_rehearse(source, mapping, afterwards);

    is_taken := concat_ws(' AND ', 'outbox_is_new', is_unsent, query.condition);
    -- The rows of one transaction often share their time.
    order_by := concat_ws(', ', coalesce(outbox.adopt_column(source, order_by), order_by),
                          coalesce(primary_key.serial, 'ctid'));
    take_over := concat(
        CASE WHEN unsent IS NULL THEN format($sql$
    IF outbox_is_new AND EXISTS (SELECT FROM %s) THEN
        RAISE invalid_parameter_value USING MESSAGE = 'outbox: the table has rows, and it is not known which were sent',
            HINT = 'Give --unsent with a condition, such as "sent_at IS NULL"; or true for all, or false for none.';
    END IF;$sql$, source) END,
        format(E'\n    PERFORM %s (SELECT * FROM %s WHERE %s ORDER BY %s) %s;',
               query.head, source, is_taken, order_by, query.tail),
        E'\n    GET DIAGNOSTICS outbox_taken = ROW_COUNT;',
        E'\n    ' || finish_rows || is_taken || ';');
    IF row_security_active(source) THEN
        take_over := format($sql$
    ALTER TABLE %1$s NO FORCE ROW LEVEL SECURITY; -- no policy may hide an unsent row%2$s
    ALTER TABLE %1$s FORCE ROW LEVEL SECURITY;$sql$, source, take_over);
    END IF;

    RETURN format($script$-- From now on, each row inserted into this table is an event. It is safe to run again.
-- If it fails with a lock timeout, nothing has changed: run it again.
DO $adopt$
#variable_conflict use_column
DECLARE
    outbox_is_new      boolean;
    outbox_is_always   boolean;
    outbox_taken       bigint;
    outbox_search_path text := current_setting('search_path');
    outbox_timeout     text := current_setting('lock_timeout');
    outbox_security    text := current_setting('row_security');
BEGIN
    IF current_setting('transaction_isolation') <> 'read committed' THEN
        RAISE 'outbox: run this in READ COMMITTED, or it would miss the rows of the latest writers';
    END IF;
    PERFORM set_config('search_path', 'pg_catalog, pg_temp', true), set_config('row_security', 'off', true),
            set_config('lock_timeout', '50ms', true); -- writers queue up behind a wait for the lock
    LOCK TABLE %1$s IN SHARE ROW EXCLUSIVE MODE;
    PERFORM outbox.adopt_check(%1$L, %2$L);
    SELECT count(*) = 0, bool_or(tgenabled = 'A') INTO outbox_is_new, outbox_is_always
    FROM pg_trigger WHERE tgrelid = %1$L::regclass AND tgname = 'outbox_relay';

    CREATE OR REPLACE FUNCTION %3$s() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $trigger$
    #variable_conflict use_column
    BEGIN
        PERFORM outbox.guard_trigger(%1$L::regclass, TG_RELID);
        PERFORM %4$s (SELECT NEW.*) %5$s
        -- Naming the table has each session plan this anew when a column's type changes.
        WHERE %1$L::regclass IS NOT NULL%6$s;%7$s
        RETURN NULL;
    END
    $trigger$;
    REVOKE ALL ON FUNCTION %3$s() FROM PUBLIC;
%8$s
        EXECUTE FUNCTION %3$s(%9$s); -- the columns that it needs, for outbox.health
    IF outbox_is_always THEN
        ALTER TABLE %1$s ENABLE ALWAYS TRIGGER outbox_relay;
    END IF;
%10$s

    PERFORM set_config('outbox.taken_over', CASE WHEN outbox_is_new THEN outbox_taken::text ELSE '' END, true);
    PERFORM set_config('search_path', outbox_search_path, true), set_config('row_security', outbox_security, true),
            set_config('lock_timeout', outbox_timeout, true);
END
$adopt$;
$script$,
        source, afterwards, outbox.adopt_function(source), query.head, query.tail, ' AND ' || query.condition,
        E'\n        ' || finish_rows || concat_ws(' AND ', primary_key.is_new_row, query.condition) || ';',
        format(CASE WHEN (SELECT relkind = 'p' FROM pg_class WHERE oid = source) THEN $sql$
    -- A row that moves to another partition is not new. Triggers fire by name, and this one should be the last.
    CREATE OR REPLACE TRIGGER zz_outbox_relay BEFORE INSERT OR UPDATE OR DELETE ON %1$s FOR EACH ROW
        EXECUTE FUNCTION outbox.track_move();
    ALTER TABLE %1$s ENABLE ALWAYS TRIGGER zz_outbox_relay;
    CREATE OR REPLACE TRIGGER outbox_relay AFTER INSERT ON %1$s FOR EACH ROW
        WHEN (current_setting('outbox.move_' || pg_trigger_depth(), true) IS DISTINCT FROM 'moved')$sql$
               ELSE '    CREATE OR REPLACE TRIGGER outbox_relay AFTER INSERT ON %s FOR EACH ROW' END, source),
        named.columns, take_over);
END
$$;

COMMENT ON FUNCTION outbox.adopt_script IS
    'The SQL that connects an outbox table of the application''s own. mapping gives a column or an expression for '
    'each field of an event. It changes nothing by itself.';
