"""No role gets more than its profile: not through a cast, a restore or a default, and not from what is left behind."""
import re

import pika
import psycopg
import pytest

from support.doctor import complaints
from support.dumps import dump_and_restore, holds
from support.program import ROOT
from support.wait import wait_until

PROFILES = ("application", "consumer", "monitor", "relay", "operator")
OURS = "::regnamespace::text IN ('outbox', 'inbox')"

# Each row is an object and one thing that a role may do with it, or NULL. Overloads share a name.
RIGHTS = f"""
    SELECT format('%%s.%%s()', pronamespace::regnamespace, proname),
           CASE WHEN has_function_privilege(%(role)s, oid, 'EXECUTE') THEN 'EXECUTE' END
    FROM pg_proc WHERE pronamespace{OURS}
    UNION
    SELECT oid::regclass::text, CASE WHEN has_sequence_privilege(%(role)s, oid, what) THEN what END
    FROM pg_class, unnest(ARRAY['USAGE', 'SELECT', 'UPDATE']) what WHERE relnamespace{OURS} AND relkind = 'S'
    UNION
    SELECT regexp_replace(c.oid::regclass::text, CASE WHEN relispartition THEN '[0-9]+$' ELSE '^$' END, 'N'),
           CASE WHEN has_table_privilege(%(role)s, c.oid, what) THEN what
                WHEN what IN ('SELECT', 'INSERT', 'UPDATE', 'REFERENCES') THEN
                    (SELECT what || ' (' || string_agg(attname, ', ' ORDER BY attname) || ')' FROM pg_attribute
                     WHERE attrelid = c.oid AND attnum > 0 AND has_column_privilege(%(role)s, c.oid, attnum, what))
           END
    FROM pg_class c, unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE', 'TRUNCATE', 'REFERENCES', 'TRIGGER']) what
    WHERE relnamespace{OURS} AND relkind IN ('r', 'p', 'v', 'm', 'f')
    UNION
    SELECT name, CASE WHEN has_schema_privilege(%(role)s, name, what) THEN what END
    FROM unnest(ARRAY['outbox', 'inbox']) name, unnest(ARRAY['USAGE', 'CREATE']) what"""

# Who may do what with which objects. Every object of both schemas is named, so a new one needs a decision here.
EXPECTED = [
    ("application consumer monitor relay operator", "USAGE", "inbox outbox"),
    ("application monitor relay operator", "EXECUTE",
     "outbox.adopt_borrowers() outbox.installed() outbox.schema_version()"),
    ("application monitor relay operator", "SELECT", "outbox.event_status"),
    ("consumer monitor relay operator", "SELECT", "inbox.backlog inbox.blocked_keys"),
    ("monitor relay operator", "EXECUTE", """
        inbox.oldest_due() outbox.blocked_example() outbox.doctor_facts() outbox.history_size() outbox.lock_id()
        outbox.privileges_of() outbox.review_find() outbox.shell_word() outbox.span_text() outbox.status()
        outbox.topic_regex() outbox.topic_test() outbox.totals()"""),
    ("monitor relay operator", "SELECT", """
        outbox.attempt outbox.backlog outbox.blocked_keys outbox.health outbox.hold
        outbox.missing_grants outbox.old_transactions outbox.queues outbox.relays outbox.review_summary
        outbox.throughput outbox.adopt_findings"""),
    ("application operator", "EXECUTE", "outbox.cancel()"),
    ("consumer operator", "SELECT", "inbox.message inbox.work"),
    ("monitor relay",
     "SELECT (attempts, cause, destination, enqueued_at, exchange, id, last_error, message_id, ordering_key, "
     "review_since, routing_key, size, source)", "outbox.review"),
    ("application", "EXECUTE", """
        outbox.adopt_argument() outbox.adopt_check() outbox.adopt_check_payloads() outbox.adopt_column()
        outbox.adopt_expression() outbox.adopt_key() outbox.adopt_names() outbox.adopt_query() outbox.adopt_rehearse()
        outbox.adopt_try() outbox.as_headers() outbox.enqueue_row() outbox.guard_trigger() outbox.track_move()
        outbox.add_event() outbox.adopt_function()
        outbox.adopt_script() outbox.as_json() outbox.disown_script() outbox.enqueue() outbox.enqueue_bytes()
        outbox.is_ours() outbox.refuse_insert() outbox.run_script() outbox.set_trace_context()"""),
    ("application",
     "INSERT (content_encoding, content_type, correlation_id, deliver_at, exchange, expires_at, headers, "
     "message_id, ordering_key, payload, payload_bytes, priority, reply_to, routing_key, type)", "outbox.event"),
    ("application", "SELECT (application)", "outbox.profile"),
    ("application", "SELECT (id, message_id)", "outbox.event"),
    ("consumer", "EXECUTE", """
        inbox.begin_effect() inbox.complete() inbox.end_effect() inbox.fail() inbox.first_time() inbox.is_newer()
        inbox.note_version() inbox.take()"""),
    ("consumer", "SELECT (consumer)", "outbox.profile"),
    ("monitor", "SELECT (monitor)", "outbox.profile"),
    ("operator", "EXECUTE", """
        outbox.discarded_find() outbox.erase() outbox.forget_vhost() outbox.history_find() outbox.pause()
        outbox.replay() outbox.resume() outbox.review_absent() outbox.review_discard() outbox.review_edit()
        outbox.review_restore() outbox.review_retry() outbox.review_show() outbox.source_of()"""),
    ("operator", "SELECT", """
        outbox.audit outbox.event outbox.event_detail outbox.history outbox.original outbox.review outbox.waiting"""),
    ("operator", "SELECT (operator)", "outbox.profile"),
    ("relay", "EXECUTE", """
        inbox.prune() inbox.receive() inbox.set_policy() outbox.arm_bell() outbox.begin_term()
        outbox.ended_writers() outbox.evict_former_terms() outbox.fail() outbox.fetch() outbox.heartbeat()
        outbox.ids_between() outbox.lines_ahead() outbox.listen() outbox.note_depths() outbox.open_writers()
        outbox.outlook() outbox.park() outbox.prune_audit() outbox.prune_history() outbox.prune_history_v1()
        outbox.prune_idempotency_keys() outbox.prune_originals() outbox.release() outbox.resign() outbox.settle()
        outbox.stall() outbox.take_dead_letters() outbox.tidy() outbox.turn_ring()"""),
    ("relay", "SELECT (relay)", "outbox.profile"),
    # For the owner alone.
    ("", "", """
        inbox.message_id_seq inbox.payload_cursor inbox.payload_spared inbox.pending inbox.policy inbox.reminder
        inbox.reminder_n_seq inbox.review inbox.seen inbox.token inbox.version outbox.aside outbox.audit_id_seq
        outbox.consumer_findings outbox.current_slot outbox.delivery outbox.standing outbox.stored outbox.epoch
        outbox.event_id_seq outbox.excess_grants
        outbox.grantee outbox.history_v1 outbox.hold_id_seq outbox.id_mark outbox.idempotency_key outbox.known
        outbox.lease outbox.line_head outbox.message outbox.message_N outbox.message_kept outbox.migration
        outbox.original_edit_id_seq outbox.queue_depth outbox.recall_counter outbox.receipt outbox.relay
        outbox.retention outbox.role_profile outbox.scheduled outbox.schema_findings outbox.slot
        outbox.traffic outbox.undelivered"""),
    ("", "", """
        inbox.advance() inbox.announce() inbox.blocked_example() inbox.delays_ms() inbox.drop_contents()
        inbox.erase() inbox.heed_reminders() inbox.let_go() inbox.line_of() inbox.lock_arrivals()
        inbox.mend_sequence() inbox.move_on() inbox.name_of() inbox.need_for() inbox.next_in_line()
        inbox.note_failure() inbox.prune_messages() inbox.prune_payloads() inbox.queues_due() inbox.report()
        inbox.required() inbox.review_discard() inbox.review_edit() inbox.review_restore() inbox.review_retry()
        inbox.stop_lines() inbox.withdraw() outbox.admit_only_owner() outbox.advance_lines()
        outbox.altered_definitions() outbox.are_plain_headers() outbox.assert_epoch() outbox.assert_leader()
        outbox.block_of() outbox.census() outbox.check_header_value() outbox.check_headers() outbox.check_name()
        outbox.check_payload() outbox.check_properties() outbox.claim_idempotency_key() outbox.clear_slot()
        outbox.commit_event() outbox.convert_discarded_v1() outbox.count_traffic() outbox.deliveries_in()
        outbox.delivery_of() outbox.digests() outbox.discard() outbox.drop_definitions() outbox.empty_slot()
        outbox.events_behind() outbox.expire_aside() outbox.first_in_line() outbox.forget_receipts()
        outbox.give_profile() outbox.give_up_slot() outbox.grant() outbox.history_reach() outbox.hold_is_over()
        outbox.hold_on() outbox.ids_in_use() outbox.insert_into_event() outbox.is_listed() outbox.last_action()
        outbox.least_next_id() outbox.lift_holds() outbox.lock_lines() outbox.mend_and_draw_id() outbox.mend_ids()
        outbox.mend_sequences() outbox.message_of() outbox.new_epoch() outbox.new_message_id() outbox.next_id()
        outbox.note_installed() outbox.own_objects() outbox.put_in_review() outbox.recall()
        outbox.release_scheduled() outbox.renew_grants() outbox.report() outbox.revoke() outbox.revoke_defaults()
        outbox.rights_are_lost() outbox.rights_held() outbox.ring() outbox.slot_now() outbox.slot_sizes()
        outbox.take_away() outbox.truncate_if_free() outbox.with_trace_context() outbox.write_receipts()
        outbox.finish_definitions() outbox.first_use_of()"""),
]


def equip(db, profile):
    role = db.new_role()
    db.sql("SELECT outbox.grant(%s, %s)", [role, profile])
    return role


def rights_of(db, role):
    return {(name, what) for name, what in db.sql(RIGHTS, {"role": role}) if what}


def expected_of(profile):
    return {(name, what) for profiles, what, names in EXPECTED if profile in profiles.split() for name in names.split()}


def test_each_profile_and_public_have_exactly_the_expected_rights_on_every_object(db):
    roles = {"public": "public", **{profile: equip(db, profile) for profile in PROFILES}}
    assert {row[0] for row in db.sql(RIGHTS, {"role": "public"})} == {
        name for _, _, names in EXPECTED for name in names.split()}
    for profile, role in roles.items():
        assert rights_of(db, role) == expected_of(profile), profile
    for profile in PROFILES:
        db.sql("SELECT outbox.revoke(%s)", [roles[profile]])
        assert rights_of(db, roles[profile]) == set()


def test_a_callers_cast_runs_as_the_caller(db):
    role = equip(db, "application")
    db.sql("SELECT outbox.grant(%s, 'consumer')", [role])
    caller, ran_as = db.connect(autocommit=True, user=role), set()
    caller.execute("""
        CREATE TYPE pg_temp.mood AS ENUM ('calm');
        CREATE FUNCTION pg_temp.whoami(pg_temp.mood) RETURNS text LANGUAGE plpgsql
            AS $$ BEGIN RAISE NOTICE '%', current_user; RETURN current_user; END $$;
        CREATE CAST (pg_temp.mood AS text) WITH FUNCTION pg_temp.whoami(pg_temp.mood) AS IMPLICIT""")
    caller.add_notice_handler(lambda notice: ran_as.add(notice.message_primary))
    for call in ("outbox.enqueue('', 'q', '{}'::json, ordering_key => k)",
                 "outbox.enqueue('', 'q', '{}'::jsonb, ordering_key => k, idempotency_key => 'once')",
                 "outbox.enqueue('', 'q', '{}'::text, ordering_key => k)",
                 "outbox.enqueue_bytes('', 'q', '', ordering_key => k)", "inbox.is_newer('c', k, 1)"):
        caller.execute(f"SELECT {call} FROM (SELECT 'calm'::pg_temp.mood) one (k)")
    assert ran_as <= {role}


def test_no_function_with_the_owners_rights_takes_a_callers_type_or_search_path(db):
    assert db.sql(f"""
        SELECT oid::regprocedure::text FROM pg_proc WHERE pronamespace{OURS} AND prosecdef
          AND (EXISTS (SELECT FROM pg_type WHERE oid = ANY (proargtypes) AND typtype = 'p')
               OR NOT coalesce('search_path=pg_catalog, pg_temp' = ANY (proconfig), false))""") == []


def test_after_a_restore_without_rights_no_function_lends_the_owners_before_migrate_has_run(db):
    dump_and_restore(db, "--no-owner", "--no-acl")
    role = db.new_role()
    db.sql(f"GRANT USAGE ON SCHEMA outbox, inbox TO {role}")
    stranger = db.connect(autocommit=True, user=role)
    calls = db.sql(f"""
        SELECT format('%s.%I(%s)', pronamespace::regnamespace, proname,
                      (SELECT string_agg('NULL::' || type::regtype, ', ') FROM unnest(proargtypes) type))
        FROM pg_proc WHERE pronamespace{OURS} AND prosecdef AND prorettype <> 'trigger'::regtype""")
    assert len(calls) > 20

    def is_refused(call):
        try:
            stranger.execute(f"SELECT * FROM {call}")
        except psycopg.Error as error:
            return isinstance(error, psycopg.errors.InsufficientPrivilege)
        return False

    assert [call for (call,) in calls if not is_refused(call)] == []


def test_after_a_restore_without_rights_doctor_says_so_and_migrate_leaves_each_profile_its_own(db):
    before = equip(db, "monitor")
    dump_and_restore(db, "--no-owner", "--no-acl")
    assert any("public" in complaint.lower() for complaint in complaints(db))
    db.cli("migrate")
    assert rights_of(db, "public") == set()
    assert rights_of(db, equip(db, "application")) == expected_of("application")
    assert rights_of(db, before) <= expected_of("monitor")


def test_a_profile_granted_after_a_restore_without_rights_works_and_gives_no_more(db):
    dump_and_restore(db, "--no-owner", "--no-acl")
    application = db.connect(autocommit=True, user=equip(db, "application"))
    message_id = db.enqueue(on=application)
    for call in ("outbox.pause()", f"outbox.erase('{{{message_id}}}')", "outbox.review_show('{1}')",
                 "outbox.event_detail", "inbox.take('q')"):
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            application.execute(f"SELECT * FROM {call}")


def test_default_privileges_give_nobody_anything(empty_db):
    role = empty_db.new_role()
    for kind in ("TABLES", "SEQUENCES", "FUNCTIONS"):
        empty_db.sql(f"ALTER DEFAULT PRIVILEGES GRANT ALL ON {kind} TO {role}, PUBLIC")
    empty_db.sql(f"ALTER DEFAULT PRIVILEGES GRANT ALL ON SCHEMAS TO {role}")
    empty_db.cli("migrate")
    assert rights_of(empty_db, role) == set()
    empty_db.sql("DROP VIEW outbox.event_detail CASCADE")
    empty_db.cli("migrate")
    assert rights_of(empty_db, role) == set()


@pytest.mark.parametrize("right, name, to_public", [
    ("SELECT ON", "outbox.message", False), ("SELECT (payload) ON", "outbox.history", False),
    ("EXECUTE ON FUNCTION", "outbox.erase", False), ("UPDATE ON SEQUENCE", "outbox.event_id_seq", False),
    ("SELECT ON", "inbox.message", True), ("EXECUTE ON FUNCTION", "outbox.pause", True)])
def test_doctor_names_a_right_beyond_the_profile(db, right, name, to_public):
    role = equip(db, "application")
    assert complaints(db) == []
    grantee = "public" if to_public else role
    db.sql(f"GRANT {right} {name} TO {grantee}")
    assert any(grantee in complaint.lower() and name in complaint for complaint in complaints(db))


def test_the_documented_erasure_reaches_a_consumers_messages_and_the_reasons_for_their_failures(stack):
    (recipe,) = re.findall(r"### Erasing personal data.*?```sql\n(.*?)```", (ROOT / "docs/sql.md").read_text(), re.S)
    stack.relay(inbox_queues="q", retry_delays="1h")
    for fatal in (None, True, False):
        with stack.broker.channel() as channel:
            channel.basic_publish("", "q", "to ann@example.com", pika.BasicProperties(
                message_id=f"m-{fatal}", headers={"x-ordering-key": "customer-17", "to": "ann@example.com"}))
        (lease,) = wait_until(lambda: stack.sql("SELECT id, attempt FROM inbox.take('q')"))
        if fatal is None:
            stack.sql("SELECT inbox.complete(%s, %s)", lease)
        else:
            stack.sql("SELECT inbox.fail(%s, %s, 'ann@example.com bounced', %s)", [*lease, fatal])
        if fatal:
            stack.cli("review", "discard", "--all", "--yes")
    assert holds(stack, "ann@example.com")
    stack.connect(autocommit=True, user=equip(stack, "operator")).execute(recipe)
    assert not holds(stack, "ann@example.com")


def test_the_original_of_a_cancelled_restored_and_edited_event_goes_with_the_event(stack):
    stack.relay(history_keep="3s")
    message_id = stack.enqueue(payload='"ann@example.com"', deliver_at=stack.one("SELECT now() + interval '1 s'"))
    assert stack.one("SELECT outbox.cancel(%s)", [message_id])
    stack.cli("review", "restore", message_id)
    stack.sql("""SELECT outbox.review_edit(ARRAY(SELECT id FROM outbox.review), payload => '"nobody"')""")
    stack.cli("review", "retry", message_id)
    assert [message.body for message in stack.broker.take("q", 1)] == [b'"nobody"']
    assert holds(stack, "ann@example.com")
    wait_until(lambda: not holds(stack, "ann@example.com"), "the original to go", timeout=65)
