-- The database's part of `outbox-relay doctor`: its findings, and what to ask the broker.
CREATE OR REPLACE FUNCTION outbox.doctor_facts() RETURNS json
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    facts json;
BEGIN
    WITH finding AS (
        SELECT "check", level, detail, advice, command FROM outbox.health
        UNION ALL
        SELECT * FROM outbox.schema_findings
    ), used AS (
        SELECT exchange, count(*) AS events, bool_or(cause = 'no_exchange') AS was_missing,
               bool_or(cause = 'no_exchange' AND in_review) AS needs_retry, bool_or(cause = 'delayed') AS may_delay
        FROM ((SELECT exchange, NULL AS cause, false AS in_review FROM outbox.delivery ORDER BY id LIMIT 10000)
              UNION ALL
              (SELECT exchange, failures -> -1 ->> 'cause', false FROM outbox.aside WHERE due_at IS NOT NULL
               ORDER BY due_at LIMIT 10000)
              UNION ALL
              (SELECT exchange, cause, true FROM outbox.aside WHERE kind = 'review'
               ORDER BY id DESC LIMIT 10000)) sample
        WHERE exchange <> ''
        GROUP BY exchange ORDER BY events DESC LIMIT 50
    )
    SELECT json_build_object(
        'vhost', (SELECT vhost FROM outbox.lease),
        'findings', (SELECT json_agg(finding) FROM finding),
        'exchanges', (SELECT json_agg(json_build_object(
            'name', exchange,
            'was_missing', was_missing,
            'if_missing', json_build_object(
                'check', 'exchange', 'level', 'critical',
                'detail', format('exchange %L does not exist, and events are addressed to it', exchange),
                'advice', 'Declare it, with the type that its consumers expect, and bind their queues. If the name is '
                          'a mistake, mend the events with review edit --set-exchange.',
                'command', format('rabbitmqadmin %sdeclare exchange name=%s type=topic',
                                  (SELECT '--vhost ' || outbox.shell_word(vhost) || ' ' FROM outbox.lease),
                                  outbox.shell_word(exchange))),
            'if_present', CASE WHEN needs_retry THEN json_build_object(
                'check', 'exchange', 'level', 'warning',
                'detail', format('exchange %L exists now, but events that missed it are in review', exchange),
                'advice', 'Retry them.',
                'command', 'outbox-relay review retry --cause no_exchange --exchange '
                    || outbox.shell_word(exchange))
                WHEN may_delay THEN json_build_object(
                'check', 'exchange', 'level', 'warning',
                'detail', format('exchange %L returned events that have an x-delay header', exchange),
                'advice', 'If its type is x-delayed-message, it delivers them all the same: add it to '
                          'broker.delayed_exchanges, reload the relays, and run this. Otherwise bind a queue, and '
                          'retry them.',
                'command', 'outbox-relay review discard --cause delayed --exchange '
                    || outbox.shell_word(exchange)) END))
            FROM used))
    INTO facts;
    RETURN facts;
END
$$;
