-- What each profile is granted. A privilege on a function covers all of its overloads.
CREATE OR REPLACE FUNCTION outbox.privileges_of(wanted text)
RETURNS TABLE (privilege text, kind text, object text, columns text[])
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH rule (profiles, privilege, names, columns) AS (VALUES
        ('{application}'::text[], 'EXECUTE', '{enqueue, enqueue_bytes, cancel, set_trace_context}'::text[], NULL::text[]),
        ('{application}', 'EXECUTE',
         '{adopt_columns, adopt_field, adopt_function, adopt_script, as_json, disown_script, run_script}', NULL),
        ('{application}', 'INSERT', '{event}',
         '{exchange, routing_key, payload, payload_bytes, ordering_key, headers, message_id, deliver_at, expires_at,
           priority, type, content_type, content_encoding, correlation_id, reply_to}'),
        ('{application}', 'SELECT', '{event}', '{id, message_id}'),

        ('{consumer}', 'EXECUTE',
         '{inbox.begin_effect, inbox.complete, inbox.end_effect, inbox.fail, inbox.first_time, inbox.is_newer,
           inbox.note_version, inbox.take}',
         NULL),
        ('{consumer, operator}', 'SELECT', '{inbox.message, inbox.work}', NULL),
        ('{consumer, monitor, relay, operator}', 'SELECT', '{inbox.backlog}', NULL),
        ('{monitor, relay, operator}', 'SELECT', '{queues}', NULL),
        ('{relay}', 'EXECUTE', '{inbox.prune, inbox.receive, inbox.set_policy, note_depths, take_dead_letters}', NULL),
        ('{operator}', 'EXECUTE', '{source_of}', NULL),

        ('{application, monitor, relay, operator}', 'SELECT', '{event_status}', NULL),
        ('{application, monitor, relay, operator}', 'EXECUTE', '{schema_version}', NULL),

        ('{monitor, relay, operator}', 'SELECT',
         '{attempt, backlog, blocked_keys, health, hold, missing_grants, old_transactions, relays, review_summary,
           throughput}', NULL),
        ('{monitor, relay, operator}', 'SELECT', '{review}',
         '{id, message_id, source, cause, exchange, routing_key, ordering_key, attempts, size, enqueued_at,
           review_since, last_error}'),
        ('{monitor, relay, operator}', 'EXECUTE',
         '{blocked_example, doctor_facts, lock_id, privileges_of, review_find, shell_word, span_text, status,
           topic_regex, topic_test, totals}', NULL),

        ('{relay}', 'EXECUTE',
         '{arm_bell, begin_term, ended_writers, evict_former_terms, fail, fetch, heartbeat, ids_between, lines_ahead,
           listen, open_writers, outlook, park, prune_audit, prune_history, prune_idempotency_keys, release, resign,
           settle, stall, tidy}', NULL),

        ('{operator}', 'SELECT', '{audit, event, event_detail, history, original, review, waiting}', NULL),
        ('{operator}', 'EXECUTE',
         '{cancel, discarded_find, erase, forget_vhost, history_find, pause, replay, resume, review_absent,
           review_discard, review_edit, review_restore, review_retry, review_show}', NULL))
    SELECT 'USAGE', 'SCHEMA', unnest(ARRAY['outbox', 'inbox']), NULL
    WHERE EXISTS (SELECT FROM rule WHERE wanted = ANY (profiles))
    UNION ALL
    SELECT rule.privilege, CASE rule.privilege WHEN 'EXECUTE' THEN 'FUNCTION' ELSE 'TABLE' END,
           coalesce(p.oid::regprocedure::text, format('%I.%I', schema, name)), rule.columns
    FROM rule CROSS JOIN unnest(rule.names) AS listed
    CROSS JOIN LATERAL (SELECT CASE WHEN listed LIKE 'inbox.%' THEN 'inbox' ELSE 'outbox' END,
                               split_part(listed, '.', -1)) AS object (schema, name)
    LEFT JOIN pg_proc p ON rule.privilege = 'EXECUTE' AND p.pronamespace = schema::regnamespace
        AND p.proname = name::name
    WHERE wanted = ANY (rule.profiles)
$$;
