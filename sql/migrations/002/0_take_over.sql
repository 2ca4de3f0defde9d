-- Version 1's undelivered events are copied while the application goes on writing. Its history is not copied at
-- all: it stays where it is until it has aged out.

-- With these held, only the application can change the old tables, and only by enqueuing and cancelling.
PERFORM pg_advisory_xact_lock(hashtextextended('outbox-relay ' || name, 0))
FROM unnest('{erase, term, lines}'::text[]) name;

-- Version 1 forgot a role's profile when the role was renamed, or the schema dumped alone. Its own rights still tell.
IF to_regproc('outbox.privileges_of') IS NOT NULL THEN
    WITH forgotten AS (
        SELECT r.oid, r.rolname FROM pg_roles r
        WHERE r.oid IN (SELECT a.grantee FROM pg_namespace, aclexplode(nspacl) a WHERE nspname = 'outbox')
          AND NOT pg_has_role(r.oid, current_user, 'MEMBER') AND r.rolname NOT IN (SELECT role FROM outbox.grantee)
          AND NOT EXISTS (SELECT FROM pg_auth_members
                          WHERE member = r.oid AND has_schema_privilege(roleid, 'outbox', 'USAGE')))
    INSERT INTO outbox.grantee
    SELECT rolname, profile FROM forgotten, unnest('{application, consumer, monitor, operator, relay}'::text[]) profile
    WHERE (SELECT bool_and(CASE WHEN p.kind = 'SCHEMA' THEN has_schema_privilege(oid, p.object, p.privilege)
                                WHEN p.kind = 'FUNCTION' THEN has_function_privilege(oid, p.object, p.privilege)
                                WHEN p.columns IS NULL THEN has_table_privilege(oid, p.object, p.privilege)
                                ELSE has_any_column_privilege(oid, p.object, p.privilege) END)
           FROM outbox.privileges_of(profile) p);
END IF;

CREATE FUNCTION outbox.copy_version_1(first bigint, last bigint) RETURNS void
LANGUAGE plpgsql SET jit = off AS $$
DECLARE
    old    text;
    narrow constant text := 'id, enqueued_at, deliver_at, expires_at, size, attempts, excused_attempts, 0, '
                            '''default'', exchange, routing_key, ordering_key, failures';
BEGIN
    FOREACH old IN ARRAY ARRAY['event', 'waiting', 'review'] LOOP
        EXECUTE format($sql$
            INSERT INTO outbox.message
            SELECT id, enqueued_at, deliver_at, expires_at, size, priority, 0, failures -> 0 ->> 'source' IS NOT NULL,
                   message_id, exchange, routing_key,
                   CASE WHEN properties IS NULL THEN ordering_key ELSE headers ->> 'x-ordering-key' END, type,
                   content_type, content_encoding, correlation_id, reply_to, headers::json, payload, payload_bytes,
                   properties
            FROM outbox.%I WHERE id BETWEEN $1 AND $2 AND failures -> 0 ->> 'source' IS DISTINCT FROM 'inbox'
            $sql$, old) USING first, last;
    END LOOP;
    EXECUTE format($sql$
        WITH due AS (
            INSERT INTO outbox.delivery SELECT %1$s FROM outbox.event WHERE id BETWEEN $1 AND $2
        ), scheduled AS (
            INSERT INTO outbox.scheduled SELECT %1$s FROM outbox.waiting WHERE id BETWEEN $1 AND $2 AND kind = 'scheduled'
        ), waiting AS (
            INSERT INTO outbox.aside
            SELECT %1$s, kind, due_at, hold_id FROM outbox.waiting WHERE id BETWEEN $1 AND $2 AND kind <> 'scheduled'
        )
        INSERT INTO outbox.aside
        SELECT %1$s, 'review', NULL, NULL, review_since, message_id, source, cause, last_error
        FROM outbox.review WHERE id BETWEEN $1 AND $2 AND source <> 'inbox'
        $sql$, narrow) USING first, last;
END
$$;

-- Copies in rounds until little is left. Each round locks the writers out for an instant, after which no id that has
-- been drawn can still appear. With and_lock, the last round keeps its lock and copies the rest.
CREATE FUNCTION outbox.catch_up_with_version_1(and_lock boolean) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    copied bigint := nullif(current_setting('outbox.copied_through', true), '');
    drawn  bigint;
BEGIN
    FOR try IN 1..50 LOOP
        BEGIN
            LOCK outbox.event;
            drawn := (SELECT last_value - (NOT is_called)::integer FROM outbox.event_id_seq);
            IF and_lock AND (drawn - copied < 300 OR try = 50) THEN
                LOCK outbox.waiting, outbox.review, outbox.history;
                PERFORM outbox.copy_version_1(copied + 1, 9223372036854775807);
                PERFORM set_config('outbox.copied_through', '', true);
                RETURN;
            END IF;
            RAISE SQLSTATE 'OB999'; -- the only way to let go of a lock
        EXCEPTION
            WHEN SQLSTATE 'OB999' THEN
                PERFORM outbox.copy_version_1(coalesce(copied + 1, -9223372036854775807), drawn);
                PERFORM set_config('outbox.copied_through', drawn::text, true);
                EXIT WHEN NOT and_lock AND drawn - copied < 300;
                copied := drawn;
            WHEN lock_not_available THEN
                -- Starting again from the beginning is cheap, unless much has been copied.
                IF try = 50 OR pg_total_relation_size('outbox.message_0') < 2^22 THEN
                    RAISE;
                END IF;
                PERFORM pg_sleep(0.2);
        END;
    END LOOP;
END
$$;

PERFORM outbox.catch_up_with_version_1(and_lock => false);
