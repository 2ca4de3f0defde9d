CREATE OR REPLACE VIEW outbox.health AS
WITH totals AS MATERIALIZED (SELECT * FROM outbox.totals()),
     relay AS MATERIALIZED (SELECT * FROM outbox.relays),
     leader AS (SELECT * FROM relay WHERE role = 'leader'),
     hold AS MATERIALIZED (SELECT * FROM outbox.hold WHERE NOT lifted),

-- Each branch gives a row only when there is something to say.
finding (name, level, value, detail, advice, command) AS (
    SELECT 'relay', 'critical', 0::numeric,
           'no relay is running'
               || coalesce('; the last was seen ' || outbox.span_text(now() - max(last_seen)) || ' ago', ''),
           'Start one. If one should be running, its log says why it is not. Events are safe meanwhile.',
           'outbox-relay run'
    FROM relay HAVING count(*) FILTER (WHERE role <> 'gone') = 0

    UNION ALL
    SELECT 'broker', 'critical', round(extract(epoch FROM now() - broker_since)),
           CASE broker_state WHEN 'blocked' THEN 'RabbitMQ is in alarm and takes no messages: '
               ELSE '' END || broker_detail,
           CASE WHEN broker_state = 'blocked'
               THEN 'Free memory or disk on the broker, for instance by consuming its queues.'
                WHEN broker_detail LIKE '%ACCESS_REFUSED%' THEN 'Correct the user and password in broker.url.'
                WHEN broker_detail LIKE '%NOT_ALLOWED%' THEN 'Create the vhost, or give the user permissions in it.'
                ELSE 'Check that RabbitMQ is up, and that broker.url and the TLS settings are right.'
           END || ' No attempts are spent meanwhile.',
           CASE broker_state WHEN 'blocked' THEN 'rabbitmq-diagnostics alarms' END
    FROM leader WHERE broker_state IN ('blocked', 'unreachable')

    UNION ALL
    SELECT 'paused', 'warning', count(*),
           string_agg(format('%s was paused by %s %s ago%s',
                             coalesce('exchange ' || quote_literal(exchange), 'everything'),
                             held_by, outbox.span_text(now() - since), ': ' || note), '; ' ORDER BY id),
           'Resume when the reason for the pause is gone.',
           string_agg('outbox-relay resume' || coalesce(' --exchange ' || outbox.shell_word(exchange), ''),
                      '; ' ORDER BY exchange NULLS FIRST)
    FROM hold WHERE reason = 'paused' HAVING count(*) > 0

    UNION ALL
    SELECT 'confirms', 'critical', count(*),
           'no confirm comes for ' || string_agg(
               CASE exchange WHEN '' THEN format('queue %L', routing_key)
                             ELSE format('exchange %L with routing key %L', exchange, routing_key) END,
                             ', ' ORDER BY id),
           'A queue behind it is not answering, such as a quorum queue without a majority of its nodes. Its events are '
           'held back and spend no attempts.',
           'rabbitmq-diagnostics cluster_status'
    FROM hold WHERE reason = 'stalled' HAVING count(*) > 0

    UNION ALL
    SELECT * FROM outbox.consumer_findings

    UNION ALL
    (SELECT 'inbox', 'warning', round(extract(epoch FROM now() - due_at)),
            format('a message of queue %L has waited %s for a worker', queue, outbox.span_text(now() - due_at)),
            'Start the inbox''s workers, or more of them; see inbox.backlog.', NULL
     FROM inbox.oldest_due() WHERE due_at < now() - interval '1 minute')

    UNION ALL
    SELECT 'lag', CASE WHEN lag < interval '1 minute' THEN 'ok'
                       WHEN lag < interval '10 minutes' OR EXISTS (SELECT FROM hold WHERE exchange IS NULL)
                           THEN 'warning'
                       ELSE 'critical' END,
           round(extract(epoch FROM lag), 3),
           format('the oldest pending event has been due for %s', outbox.span_text(lag)),
           'If nothing else is wrong, events come faster than the broker takes them; see outbox.backlog.', NULL
    FROM totals

    UNION ALL
    SELECT 'retrying', 'warning', retrying,
           format('%s failed and will be tried again; for instance: %s', retrying,
                  (SELECT failures -> -1 ->> 'reason' FROM outbox.aside WHERE kind BETWEEN 'retry' AND 'retry'
                   ORDER BY kind, id LIMIT 1)),
           'Mend the cause, and they go through by themselves.', NULL
    FROM totals WHERE retrying > 0

    UNION ALL
    SELECT 'review', 'warning', review,
           format('%s in review; the oldest: %s', review,
                  -- Not from outbox.review, which would wait for a lock on inbox.message.
                  (SELECT last_error
                   FROM ((SELECT id, last_error FROM outbox.aside WHERE kind = 'review' ORDER BY id LIMIT 1)
                         UNION ALL
                         (SELECT id, failures -> -1 ->> 'reason' FROM inbox.review WHERE discarded_at IS NULL
                          ORDER BY id LIMIT 1)) oldest
                   ORDER BY id LIMIT 1)),
           'Mend the cause and retry them, or edit or discard them.', 'outbox-relay review groups'
    FROM totals WHERE review > 0

    UNION ALL
    SELECT 'blocked_keys', CASE WHEN example.in_review THEN 'critical' ELSE 'warning' END, totals.behind_key,
           format('%skey %L is blocked by %s, %s', nullif(totals.behind_key, 0) || ' waiting behind an earlier event; ',
                  example.ordering_key, coalesce('event ' || example.id, 'a message in the inbox'),
                  CASE WHEN example.in_review THEN 'in review' ELSE 'being retried' END),
           'outbox.blocked_keys lists them all. A key moves on when its first event is published or discarded.',
           CASE WHEN example.in_review THEN 'outbox-relay review retry ' || example.id END
    FROM totals, outbox.blocked_example() example

    UNION ALL
    (SELECT 'vacuum', 'warning', round(extract(epoch FROM age)),
            format('%s %s (%s) has held back vacuum for %s', kind, 'pid ' || pid, name, outbox.span_text(age)),
            'Settled events cannot be cleaned up while it lasts, so the outbox tables grow.',
            CASE kind WHEN 'session' THEN format('psql -c ''SELECT pg_terminate_backend(%s)''', pid) END
     FROM outbox.old_transactions WHERE age > interval '5 minutes' ORDER BY age DESC LIMIT 1)

    UNION ALL
    (SELECT 'table_size', CASE WHEN size.bytes > mark THEN 'warning' ELSE 'ok' END, size.bytes,
            CASE WHEN name <> 'history' THEN format('%s takes %s; ', name, pg_size_pretty(size.bytes)) ELSE '' END
                || format('history takes %s, and will %s at the current rate%s', pg_size_pretty(history.bytes),
                          CASE WHEN history.projected > history.bytes
                               THEN 'take ' || pg_size_pretty(history.projected) ELSE 'not grow' END,
                          CASE WHEN history.projected > history.max_bytes
                               THEN ', but history.max_size ends it at ' || pg_size_pretty(history.max_bytes) END),
            advice, NULL
     FROM outbox.history_size() history,
          LATERAL (VALUES
              ('outbox.delivery', 2^31, 'If the backlog is small, this is bloat: see the vacuum check. VACUUM FULL '
                                        'returns the space, and blocks writers while it runs.'),
              ('outbox.aside', 2^31, 'See outbox.backlog for what is waiting, or in review.'),
              ('outbox.idempotency_key', 2^34, 'Shorten idempotency.keep.'),
              -- A slot's worth past history.max_size is how that works, and more means that something is in the way.
              ('history', coalesce(history.max_bytes * 1.5, 2^36),
               CASE WHEN history.max_bytes IS NULL
                    THEN 'Shorten history.keep; or set history.max_size to what the disk has room for.'
                    ELSE 'A backlog, a pg_dump or another long transaction keeps it from shrinking.' END))
              AS limits (name, mark, advice),
          LATERAL (SELECT CASE WHEN name <> 'history' THEN pg_total_relation_size(to_regclass(name))
                               WHEN history.max_bytes IS NULL THEN greatest(history.bytes, history.projected)
                               ELSE history.bytes END) AS size (bytes)
     ORDER BY size.bytes / mark DESC LIMIT 1)

    UNION ALL
    SELECT 'pooler', 'notice', 1, format('relay %s reaches the database through a pooler', name),
           'It works, by polling. For lower delay and quicker failover, point its database.url at PostgreSQL itself.',
           NULL
    FROM leader WHERE pooled

    UNION ALL
    SELECT * FROM outbox.adopt_findings
)
SELECT checks.name AS "check", coalesce(f.level, 'ok') AS level, coalesce(f.value, checks.usual) AS value, f.detail,
       CASE WHEN f.level <> 'ok' THEN f.advice END AS advice, f.command
FROM (VALUES (1, 'relay', (SELECT count(*) FROM relay WHERE role <> 'gone')), (2, 'broker', 0), (3, 'paused', 0),
             (4, 'confirms', 0), (5, 'lag', 0), (6, 'retrying', 0), (7, 'review', 0), (8, 'blocked_keys', 0),
             (9, 'vacuum', 0), (10, 'table_size', 0), (11, 'pooler', 0), (12, 'queues', 0), (13, 'inbox', 0),
             (14, 'adopted', 0), (15, 'consuming', 0), (16, 'dead_letters', 0))
     AS checks (n, name, usual)
LEFT JOIN finding f USING (name)
ORDER BY checks.n;

COMMENT ON VIEW outbox.health IS 'One row per check. Alert on any level of warning or critical.';
COMMENT ON COLUMN outbox.health.level IS 'ok, notice, warning or critical';
COMMENT ON COLUMN outbox.health.value
    IS 'Seconds for broker, lag, inbox, vacuum and a stall in consuming; bytes for table_size; otherwise a count.';
COMMENT ON COLUMN outbox.health.command IS 'A command that mends the problem, or shows more of it.';
