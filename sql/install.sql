-- Installs or upgrades the schema of outbox-relay, to version @VERSION@. It is one statement, and safe to run again.
-- If it fails with a lock timeout, nothing has changed: run it again.
DO $outbox_relay$
DECLARE
    this constant jsonb := jsonb_build_object(
        'version', @VERSION@, 'usable_from', @USABLE_FROM@, 'revision', @REVISION@, 'checksum', '@CHECKSUM@');
    -- Later versions keep their own list, in outbox.installed.
    version_1_names constant text := $names$
@VERSION_1_NAMES@
$names$;
    parts constant jsonb := (SELECT jsonb_agg(p) FROM (VALUES
@PARTS@
    ) AS p (stage, version, names, sql));

    callers_settings jsonb;
    there            jsonb;
    there_version    integer := 0;
    old_names        text[];
    new_names        text[];
    late_names       text[];
    old_objects      oid[];
    digests          jsonb;
    clashes          text;
    this_stage       text;
    part             record;
BEGIN
    SELECT pg_catalog.jsonb_object_agg(name, pg_catalog.current_setting(name)) INTO callers_settings
    FROM pg_catalog.unnest(ARRAY['search_path', 'check_function_bodies', 'lock_timeout', 'role', 'jit',
                                 'client_min_messages', 'quote_all_identifiers']) name;
    PERFORM pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', true);
    -- Functions refer to each other in no particular order.
    PERFORM set_config('check_function_bodies', 'off', true), set_config('jit', 'off', true),
            set_config('client_min_messages', 'warning', true), set_config('quote_all_identifiers', 'off', true);

    IF this ->> 'checksum' <> (SELECT md5(string_agg(translate(p ->> 'sql', E' \t\r\n', ''), '' ORDER BY n))
                               FROM jsonb_array_elements(parts) WITH ORDINALITY AS listed (p, n)) THEN
        RAISE data_corrupted USING MESSAGE = 'outbox: this script has been changed since outbox-relay printed it',
            HINT = 'Have the tool run it as raw SQL, with no parameters or placeholders; or run outbox-relay migrate.';
    END IF;

    PERFORM pg_advisory_xact_lock(hashtextextended('outbox-relay migrate', 0));
    -- Writers queue up behind a statement that waits for its lock, so give up early.
    PERFORM set_config('lock_timeout', '20ms', true);

    -- The version is read from definitions, since dumps and test cleaners leave the tables empty.
    IF (SELECT count(*) = 2 FROM pg_tables WHERE schemaname = 'outbox' AND tablename IN ('migration', 'recall_counter'))
    THEN
        -- What a superuser created here would run as a superuser.
        PERFORM set_config('role', tableowner, true) FROM pg_tables
        WHERE schemaname = 'outbox' AND tablename = 'migration' AND tableowner <> current_user;
        IF EXISTS (SELECT FROM pg_proc WHERE pronamespace = 'outbox'::regnamespace AND proname = 'installed') THEN
            there := outbox.installed();
        END IF;
        there_version := coalesce((there ->> 'version')::integer, (SELECT max(version) FROM outbox.migration), 1);
    END IF;

    <<install>>
    BEGIN
        -- A later build's definitions are left alone.
        EXIT install WHEN (there_version, coalesce(there -> 'revision', '0'))
                          > ((this ->> 'version')::integer, this -> 'revision');
        IF there -> 'checksum' = this -> 'checksum' AND there -> 'server' = to_jsonb(
               current_setting('server_version_num')::integer / 10000) THEN
            BEGIN
                IF NOT EXISTS (SELECT FROM outbox.altered_definitions()) THEN
                    PERFORM outbox.take_away(from_role => 0), outbox.renew_grants();
                    EXIT install;
                END IF;
            EXCEPTION WHEN syntax_error_or_access_rule_violation THEN
                NULL; -- These functions are among the damaged ones.
            END;
        END IF;

        -- A snapshot from before the locks would miss what writers did meanwhile.
        IF there_version > 0 AND there_version < (this ->> 'version')::integer
           AND current_setting('transaction_isolation') <> 'read committed' THEN
            RAISE invalid_transaction_state USING MESSAGE = 'outbox: an upgrade needs a READ COMMITTED transaction',
                HINT = 'Start it with BEGIN ISOLATION LEVEL READ COMMITTED, or run outbox-relay migrate. '
                       'Nothing has changed.';
        END IF;

        -- The schemas may hold objects of the application's too. Ours are known by their names.
        SELECT array_agg(DISTINCT name), array_agg(name) FILTER (WHERE p.stage = 'events'),
               array_agg(name) FILTER (WHERE there_version > 0 AND p.version BETWEEN 1 AND there_version
                                       OR there_version > 1 AND there IS NULL)
        INTO new_names, late_names, old_names
        FROM jsonb_to_recordset(parts) AS p (stage text, version integer, names text), unnest(p.names::text[]) name;
        old_names := old_names || ARRAY(SELECT jsonb_array_elements_text(there -> 'names')) || CASE
            WHEN there_version = 1 THEN regexp_split_to_array(version_1_names, E'[ \r\n]+') END || CASE
            WHEN there_version > 0 THEN '{outbox.migration, outbox.installed()}'::text[] END;
        new_names := new_names || '{outbox.migration, outbox.installed()}'::text[];

        SELECT array_agg(oid), string_agg(DISTINCT name, ', ') FILTER (WHERE name <> ALL (old_names))
        INTO old_objects, clashes
        FROM (SELECT oid, pronamespace::regnamespace || '.' || proname || '()' FROM pg_proc
              WHERE pronamespace IN (to_regnamespace('outbox'), to_regnamespace('inbox'))
              UNION ALL
              SELECT oid, relnamespace::regnamespace || '.' || relname FROM pg_class
              WHERE relnamespace IN (to_regnamespace('outbox'), to_regnamespace('inbox'))) AS object (oid, name)
        WHERE name = ANY (new_names);
        IF clashes IS NOT NULL THEN
            RAISE duplicate_object USING
                MESSAGE = format('outbox: the database already has %s, and outbox-relay needs that name', clashes),
                HINT = 'Rename yours, or move it to another schema. Nothing has changed.';
        END IF;

        old_objects := old_objects || to_regnamespace('outbox')::oid || to_regnamespace('inbox')::oid;
        IF to_regnamespace('outbox') IS NULL THEN
            CREATE SCHEMA outbox;
        END IF;
        IF to_regnamespace('inbox') IS NULL THEN
            CREATE SCHEMA inbox;
        END IF;
        IF there_version = 0 THEN
            CREATE TABLE outbox.migration (
                version    integer PRIMARY KEY,
                breaking   boolean NOT NULL,
                applied_at timestamptz NOT NULL DEFAULT now(),
                checksum   text
            );
        END IF;

        FOREACH this_stage IN ARRAY ARRAY['tables', 'definitions', 'before_events', 'events', 'after_events'] LOOP
            FOR part IN
                SELECT p.version, p.names::text[], replace(p.sql, E'\r', '') AS sql
                FROM jsonb_to_recordset(parts) AS p (stage text, version integer, names text, sql text)
                WHERE p.stage = this_stage AND (p.version = 0 OR p.version > there_version)
            LOOP
                BEGIN
                    EXECUTE CASE WHEN part.version = 0 THEN part.sql
                                 ELSE 'DO $migration$ BEGIN ' || part.sql || ' END $migration$' END;
                EXCEPTION WHEN invalid_function_definition OR invalid_table_definition OR ambiguous_function THEN
                    -- It has changed in a way that OR REPLACE cannot follow.
                    IF part.version > 0 THEN
                        RAISE;
                    END IF;
                    PERFORM outbox.drop_definitions(part.names, even_current => true);
                    EXECUTE part.sql;
                END;
            END LOOP;

            -- Each of the two sets of definitions is finished by itself, so that writers wait only for the second.
            IF this_stage = 'definitions' THEN
                PERFORM outbox.note_installed(this || jsonb_build_object('names', new_names));
                digests := outbox.finish_definitions(ARRAY(SELECT unnest(new_names) EXCEPT SELECT unnest(late_names)),
                                                     old_objects);
                PERFORM outbox.take_away(from_role => 0);
                old_objects := old_objects || ARRAY(SELECT o.oid FROM outbox.own_objects() o);
            ELSIF this_stage = 'events' THEN
                PERFORM outbox.drop_definitions(ARRAY(SELECT unnest(old_names) EXCEPT SELECT unnest(new_names)),
                                                even_current => true);
                digests := digests || outbox.finish_definitions(late_names, old_objects);
            END IF;
        END LOOP;

        INSERT INTO outbox.migration (version, breaking)
        SELECT v, v = 1 OR v = (this ->> 'usable_from')::integer
        FROM generate_series(1, (this ->> 'version')::integer) v WHERE v NOT IN (SELECT version FROM outbox.migration);
        PERFORM outbox.note_installed(outbox.installed() || jsonb_build_object(
            'server', current_setting('server_version_num')::integer / 10000, 'digests', digests));
    END;

    PERFORM set_config(key, value, true) FROM jsonb_each_text(callers_settings);
END
$outbox_relay$;
