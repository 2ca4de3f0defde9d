-- The checks of outbox.health that are about queues, with at most one row for each. They read only what the leader
-- has reported, so they work while the inbox is locked.
CREATE OR REPLACE VIEW outbox.consumer_findings AS
WITH queue AS MATERIALIZED (
    SELECT d.*, EXISTS (SELECT FROM outbox.hold h WHERE h.reason = 'full' AND NOT h.lifted AND h.note = d.name) AS held
    FROM outbox.queue_depth d
), locker AS (
    SELECT l.pid, l.relation::regclass AS locked
    FROM pg_locks l JOIN pg_class c ON c.oid = l.relation
    WHERE l.database = (SELECT oid FROM pg_database WHERE datname = current_database())
      AND c.relnamespace IN (to_regnamespace('inbox'), to_regnamespace('outbox')) AND c.relkind IN ('r', 'p')
      AND l.mode IN ('ShareLock', 'ShareRowExclusiveLock', 'ExclusiveLock', 'AccessExclusiveLock') AND l.granted
    ORDER BY c.relnamespace = to_regnamespace('inbox') DESC, c.relname LIMIT 1
),

-- Of each check's findings, the first is shown.
finding (rank, name, level, value, detail, advice, command) AS (
    SELECT 1, 'queues', 'critical', count(*)::numeric,
           string_agg(format('queue %L does not exist', name), '; ' ORDER BY name),
           CASE WHEN bool_or(declared) THEN 'Declare it.'
                ELSE coalesce('It is made of shards. In the settings, name each in its place: ' || min(shards) || '.',
                              'The topology does not declare it. Create it, or correct its name in the settings.') END,
           CASE WHEN bool_or(declared) THEN 'outbox-relay topology apply' END
    FROM queue missing,
         LATERAL (SELECT string_agg(to_json(part.name)::text, ', ' ORDER BY n) AS shards
                  FROM generate_series(0, 63) n JOIN queue part ON part.name = missing.name || '.' || n
                  WHERE part.declared) parts
    WHERE NOT present HAVING count(*) > 0

    UNION ALL
    SELECT 2, 'queues', 'warning', coalesce(max(depth), 0),
           string_agg(CASE WHEN depth IS NULL THEN format('queue %L does not answer', name)
                           ELSE format('queue %L has %s message%s and %s consumer%s', name, depth,
                                       CASE WHEN depth <> 1 THEN 's' END, consumers,
                                       CASE WHEN consumers <> 1 THEN 's' END) END
                      || CASE WHEN held THEN ', and its events are held back' ELSE '' END, '; ' ORDER BY name),
           'Start its consumers, or more of them.', NULL
    FROM queue WHERE held OR depth >= warn_depth HAVING count(*) > 0

    UNION ALL
    SELECT 1, 'consuming', 'critical', round(extract(epoch FROM now() - since)),
           format('the relay has been unable to store messages for %s: %s', outbox.span_text(now() - since), reason)
               || coalesce('; ' || locked || ' is locked by pid ' || pid, ''),
           'Mend the database, and it carries on. Meanwhile it keeps the messages that it has, and takes no more.',
           'psql -c ''SELECT pg_terminate_backend(' || pid || ')'''
    FROM (SELECT min(storing_since), min(store_error) FROM queue WHERE storing_since < seen_at - interval '3 seconds'
          HAVING count(*) > 0) AS stall (since, reason)
    LEFT JOIN locker ON true

    UNION ALL
    SELECT 2, 'consuming', 'critical', count(*),
           string_agg(format('queue %L cannot be consumed: %s', name, refusal), '; ' ORDER BY name),
           CASE WHEN bool_or(refusal LIKE 'ACCESS_REFUSED%')
                THEN 'Give the broker''s user the permissions that docs/deployment.md lists.'
                ELSE 'If this lasts, correct inbox.queues or dead_letters.queues.' END, NULL
    FROM queue WHERE refusal IS NOT NULL HAVING count(*) > 0

    UNION ALL
    -- A database that is full or locked may not take the report of it either.
    SELECT 3, 'consuming', 'critical', round(extract(epoch FROM now() - max(seen_at))),
           format('the leader has not reported on its queues for %s', outbox.span_text(now() - max(seen_at))),
           'It may be unable to write to this database, and then stores no messages either. Its log says why.', NULL
    FROM queue
    HAVING max(seen_at) < now() - interval '10 seconds'
       AND EXISTS (SELECT FROM outbox.relay r JOIN outbox.lease l ON l.relay_id = r.id
                   WHERE r.last_seen > now() - interval '6 seconds' AND r.broker_state = 'connected'
                     AND r.broker_since < now() - interval '10 seconds')

    UNION ALL
    SELECT 4, 'consuming', 'warning', count(*),
           string_agg(format('the inbox''s queue %L has %s consumers', name, consumers), '; ' ORDER BY name),
           'The others get some of its messages, and order is lost. Give each consumer a queue of its own.', NULL
    FROM queue WHERE consumed AND NOT dead_letters AND consumers > 1 HAVING count(*) > 0

    UNION ALL
    SELECT 1, 'dead_letters', 'warning', count(*),
           string_agg(format('dead-letter queue %L is drained by %s consumers', name, consumers), '; ' ORDER BY name),
           'Its messages are spread over their databases. Drain it in one only: see dead_letters.queues and '
           'inbox.queues of each relay.', NULL
    FROM queue WHERE consumed AND dead_letters AND consumers > 1 HAVING count(*) > 0

    UNION ALL
    SELECT 2, 'dead_letters', 'warning', sum(depth),
           string_agg(format('dead-letter queue %L has %s message%s, and nothing drains it', name, depth,
                             CASE WHEN depth <> 1 THEN 's' END), '; ' ORDER BY name),
           format('To have them retried and then put in review, add it to dead_letters.queues of the one database '
                  'that may keep their payloads, as in dead_letters = { queues = [%s]; }; and reload the relay.',
                  string_agg(to_json(name)::text, ', ' ORDER BY name)), NULL
    FROM queue WHERE NOT consumed AND dead_letters AND depth > 0 AND consumers = 0 HAVING count(*) > 0

    UNION ALL
    SELECT 3, 'dead_letters', 'warning', count(*),
           string_agg(format('queue %L pushed out its oldest messages %s ago', name,
                             outbox.span_text(now() - overflowed_at)), '; ' ORDER BY name),
           'It was declared to refuse new ones instead, so a policy sets its overflow to drop-head. That reorders '
           'messages, and can lose them. Remove overflow from the policy.',
           'rabbitmqctl list_policies'
               || coalesce((SELECT ' --vhost ' || outbox.shell_word(vhost) FROM outbox.lease), '')
    FROM queue WHERE declared AND NOT dead_letters AND overflowed_at > now() - interval '1 hour'
    HAVING count(*) > 0
)
SELECT DISTINCT ON (name) name, level, value, detail, advice, command FROM finding ORDER BY name, rank;

COMMENT ON VIEW outbox.consumer_findings IS 'Internal: what outbox.health says about queues.';
