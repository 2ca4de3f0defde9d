-- The script's lock waits for the open writers and keeps new ones out until the commit. So each row is either
-- taken over or meets the trigger, and the old ones come first. Its statements run even when there is nothing to
-- take over, which proves them and the caller's rights before the application depends on them.
CREATE OR REPLACE FUNCTION outbox.adopt_script(
    source regclass, mapping jsonb, unsent text DEFAULT NULL, order_by text DEFAULT NULL, afterwards text DEFAULT NULL)
RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    table_name  name;
    primary_key record;
    copy_rows   text;
    finish_rows text := CASE WHEN lower(afterwards) = 'delete' THEN format('DELETE FROM %s', source)
                             WHEN afterwards IS NOT NULL THEN format('UPDATE %s SET %s', source, afterwards) END;
BEGIN
    SELECT relname INTO table_name
    FROM pg_class WHERE oid = source AND relkind IN ('r', 'p') AND relnamespace <> 'outbox'::regnamespace;
    IF NOT FOUND THEN
        RAISE invalid_parameter_value USING MESSAGE = format('outbox: %s is not a table of the application''s', source);
    ELSIF EXISTS (SELECT FROM pg_inherits JOIN pg_class c ON c.oid = inhparent
                  WHERE c.oid = source AND relkind = 'r') THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('outbox: other tables inherit from %s, and their rows would not meet its trigger', source),
            HINT = 'Adopt each of them, or use declarative partitioning.';
    END IF;
    SELECT string_agg(quote_ident(attname), ', ') AS columns,
           string_agg(format('%1$I = NEW.%1$I', attname), ' AND ') AS is_new_row,
           count(*) = 1 AND bool_and(atttypid IN ('integer'::regtype, 'bigint'::regtype)) AS is_serial
    INTO primary_key
    FROM pg_constraint c JOIN pg_attribute a ON attrelid = conrelid AND attnum = ANY (conkey)
    WHERE conrelid = source AND contype = 'p';

    SELECT format(E'INSERT INTO outbox.event (%s)\n        SELECT %s\n        FROM',
                  string_agg(key, ', '), string_agg(value, E',\n               '))
    INTO copy_rows FROM jsonb_each_text(outbox.adopt_columns(source, mapping));
    IF unsent IS NOT NULL THEN
        unsent := (outbox.adopt_field(source, '--unsent', unsent)).expression;
    END IF;
    order_by := coalesce((SELECT quote_ident(attname) FROM pg_attribute
                          WHERE attrelid = source AND attname::text = order_by),
                         order_by);

    IF order_by IS NULL AND NOT primary_key.is_serial AND lower(unsent) <> '(false)' AND mapping ? 'ordering_key' THEN
        RAISE invalid_parameter_value USING MESSAGE = 'outbox: nothing tells the order of the unsent rows',
            HINT = 'Give --order-by, such as a time. If rows are never updated or deleted, ctid is their order.';
    ELSIF afterwards IS NOT NULL AND primary_key.columns IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = format('outbox: --then needs a primary key on %s', source);
    ELSIF concat(copy_rows, finish_rows, unsent, order_by, source) ~ '\$(adopt|trigger)\$' THEN
        RAISE invalid_parameter_value USING MESSAGE = 'outbox: $adopt$ and $trigger$ cannot be used as quotes here';
    END IF;

    RETURN format($script$-- From now on, each row inserted into this table is an event. It is safe to run again.
-- If it fails with a lock timeout, nothing has changed: run it again.
DO $adopt$
#variable_conflict use_column
DECLARE
    outbox_is_new      boolean;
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
    outbox_is_new := NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = %1$L::regclass AND tgname = 'outbox_relay');
%2$s
    %3$s (SELECT * FROM %1$s WHERE outbox_is_new AND %4$s%5$s) AS %8$I;%6$s

    CREATE OR REPLACE FUNCTION %7$s() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $trigger$
    #variable_conflict use_column
    BEGIN
        %3$s (SELECT NEW.*) AS %8$I
        -- Naming the table has each session plan this anew when a column's type changes.
        WHERE %1$L::regclass IS NOT NULL;%9$s
        RETURN NULL;
    END
    $trigger$;
    REVOKE ALL ON FUNCTION %7$s() FROM PUBLIC;
    CREATE OR REPLACE TRIGGER outbox_relay AFTER INSERT ON %1$s FOR EACH ROW EXECUTE FUNCTION %7$s();
    PERFORM set_config('search_path', outbox_search_path, true), set_config('row_security', outbox_security, true),
            set_config('lock_timeout', outbox_timeout, true);
END
$adopt$;
$script$,
        source,
        CASE WHEN unsent IS NULL THEN format($check$    IF outbox_is_new AND EXISTS (SELECT FROM %s) THEN
        RAISE invalid_parameter_value USING MESSAGE = 'outbox: the table has rows, and it is not known which were sent',
            HINT = 'Give --unsent with a condition, such as "sent_at IS NULL"; or true for all, or false for none.';
    END IF;
$check$, source) END,
        copy_rows, coalesce(unsent, 'false'),
        -- The rows of one transaction often share their time.
        ' ORDER BY ' || concat_ws(', ', order_by,
                                  CASE WHEN primary_key.is_serial THEN primary_key.columns ELSE 'ctid' END),
        E'\n    ' || finish_rows || ' WHERE outbox_is_new AND ' || coalesce(unsent, 'false') || ';',
        outbox.adopt_function(source), table_name,
        E'\n        ' || finish_rows || ' WHERE ' || primary_key.is_new_row || ';');
END
$$;

COMMENT ON FUNCTION outbox.adopt_script IS
    'The SQL that connects an outbox table of the application''s own. mapping gives a column or an expression for '
    'each field of an event. It changes nothing by itself.';
