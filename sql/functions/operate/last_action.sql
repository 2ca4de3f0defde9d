-- Says what an operator last did to an event, for someone who finds it gone. Empty if nothing.
CREATE OR REPLACE FUNCTION outbox.last_action(of_id bigint, of_message_id text) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT coalesce(min(format('; last action: %s by %s at %s', a.action, coalesce(a.actor, a.db_user),
                               to_char(a.at AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI:SS "UTC"'))), '')
    FROM (SELECT * FROM outbox.audit WHERE event_id = of_id
          UNION ALL SELECT * FROM outbox.audit WHERE message_id = of_message_id
          ORDER BY id DESC LIMIT 1) a
$$;
