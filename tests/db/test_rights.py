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
