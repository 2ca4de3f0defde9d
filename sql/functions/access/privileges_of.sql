-- What each profile is granted. A privilege on a function covers all of its overloads. A view's functions run with
-- the rights of its reader, so they are listed too.
CREATE OR REPLACE FUNCTION outbox.privileges_of(wanted text)
RETURNS TABLE (privilege text, kind text, object text, columns text[])
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan AS $$
#variable_conflict use_column
BEGIN
    RETURN QUERY
    WITH rule (profiles, privilege, names, columns) AS (VALUES
        ('{application, consumer, monitor, relay, operator}'::text[], 'SELECT', '{profile}'::text[], ARRAY[wanted]),
        ('{application, monitor, relay, operator}', 'SELECT', '{event_status}', NULL),
        ('{application, monitor, relay, operator}', 'EXECUTE', '{installed, schema_version}', NULL),

        ('{application}', 'EXECUTE',
         '{add_event, cancel, enqueue, enqueue_bytes, refuse_insert, set_trace_context}', NULL),
        ('{application}', 'EXECUTE',
         '{adopt_argument, adopt_check, adopt_check_payloads, adopt_column, adopt_expression, adopt_function,
           adopt_key, adopt_names, adopt_query, adopt_rehearse, adopt_script, adopt_try, as_headers, as_json,
           disown_script, enqueue_row, guard_trigger, is_ours, run_script, track_move}', NULL),
        ('{application, monitor, relay, operator}', 'EXECUTE', '{adopt_borrowers}', NULL),
        ('{monitor, relay, operator}', 'SELECT', '{adopt_findings}', NULL),
        ('{application}', 'INSERT', '{event}',
         '{exchange, routing_key, payload, payload_bytes, ordering_key, headers, message_id, deliver_at, expires_at,
           priority, type, content_type, content_encoding, correlation_id, reply_to}'),
        ('{application}', 'SELECT', '{event}', '{id, message_id}'),

        ('{consumer}', 'EXECUTE',
         '{inbox.begin_effect, inbox.complete, inbox.end_effect, inbox.fail, inbox.first_time, inbox.is_newer,
           inbox.note_version, inbox.take}', NULL),
        ('{consumer, operator}', 'SELECT', '{inbox.message, inbox.work}', NULL),
        ('{consumer, monitor, relay, operator}', 'SELECT', '{inbox.backlog, inbox.blocked_keys}', NULL),

        ('{monitor, relay, operator}', 'SELECT',
         '{attempt, backlog, blocked_keys, health, hold, missing_grants, old_transactions, queues, relays,
           review_summary, throughput}', NULL),
        ('{monitor, relay, operator}', 'SELECT', '{review}',
         '{id, message_id, source, cause, exchange, routing_key, ordering_key, attempts, size, enqueued_at,
           review_since, last_error, destination}'),
        ('{monitor, relay, operator}', 'EXECUTE',
         '{blocked_example, doctor_facts, history_size, inbox.oldest_due, lock_id, privileges_of, review_find,
           shell_word, span_text, status, topic_regex, topic_test, totals}', NULL),

        ('{relay}', 'EXECUTE',
         '{arm_bell, begin_term, ended_writers, evict_former_terms, fail, fetch, heartbeat, ids_between, lines_ahead,
           listen, open_writers, outlook, park, release, resign, settle, stall}', NULL),
        ('{relay}', 'EXECUTE',
         '{inbox.prune, prune_audit, prune_history, prune_history_v1, prune_idempotency_keys, prune_originals, tidy,
           turn_ring}', NULL),
        ('{relay}', 'EXECUTE', '{inbox.receive, inbox.set_policy, note_depths, take_dead_letters}', NULL),

        ('{operator}', 'SELECT', '{audit, event, event_detail, history, original, review, waiting}', NULL),
        ('{operator}', 'EXECUTE',
         '{cancel, discarded_find, erase, forget_vhost, history_find, pause, replay, resume, review_absent,
           review_discard, review_edit, review_restore, review_retry, review_show, source_of}', NULL))
    SELECT 'USAGE', 'SCHEMA', unnest(ARRAY['outbox', 'inbox']), NULL::text[]
    WHERE EXISTS (SELECT FROM rule WHERE wanted = ANY (profiles))
    UNION ALL
    SELECT rule.privilege, found.kind, found.object, rule.columns
    FROM rule, unnest(rule.names) AS listed,
         LATERAL (SELECT CASE WHEN listed LIKE 'inbox.%' THEN 'inbox' ELSE 'outbox' END::regnamespace,
                         split_part(listed, '.', -1)::name) AS named (schema, name),
         LATERAL (SELECT 'FUNCTION', p.oid::regprocedure::text FROM pg_proc p
                  WHERE rule.privilege = 'EXECUTE' AND p.pronamespace = schema AND p.proname = name
                  UNION ALL
                  SELECT 'TABLE', c.oid::regclass::text FROM pg_class c
                  WHERE rule.privilege <> 'EXECUTE' AND c.relnamespace = schema AND c.relname = name
                  OFFSET 0) AS found (kind, object)
    WHERE wanted = ANY (rule.profiles);
END
$$;
