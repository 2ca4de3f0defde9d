"""The schema after what dumps, templates, test cleaners and migration tools do to it."""
import re

import psycopg
import pytest

from support.doctor import complaints
from support.dumps import OUR_SCHEMAS, definitions, drop_schemas, dump, dump_and_restore, load
from support.every_state import CONFIG, VIEWS, contents, make_every_state, release_and_receive
from support.released import ReleasedStack
from support.stack import Database

OMISSIONS = [(), ("--no-owner", "--no-acl"), ("--no-comments",), ("--no-owner", "--no-acl", "--no-comments")]
OURS = "IN ('outbox', 'inbox')"
RESET_SEQUENCES = "SELECT setval(format('%I.%I', schemaname, sequencename), 1, false) FROM pg_sequences"


def assert_publishes(stack):
    sent = [stack.enqueue(ordering_key="k", idempotency_key="once"), *stack.load(20, key="'k'")]
    assert stack.received_ids(len(sent)) == sent
    stack.wait_for_states(published=len(sent))


@pytest.mark.parametrize("omitted", OMISSIONS, ids=" ".join)
def test_a_schema_only_copy_works_as_it_is_and_after_migrate(stack, omitted):
    dump_and_restore(stack)  # PostgreSQL prints some views differently after their first restore.
    fresh = definitions(stack, "--no-comments")
    dump_and_restore(stack, "--schema-only", *omitted)
    stack.relay()
    assert_publishes(stack)
    versions = stack.cli_json("migrate")
    assert versions["from_version"] == versions["version"]
    assert definitions(stack, "--no-comments") == fresh
    assert complaints(stack) == []


@pytest.mark.parametrize("omitted", OMISSIONS, ids=" ".join)
def test_a_schema_only_copy_of_the_first_release_is_upgraded(postgres, rabbitmq, db, omitted):
    with ReleasedStack(postgres, rabbitmq) as old:
        dump_and_restore(old, "--schema-only", *omitted)
        old.upgrade()
        assert definitions(old, "--no-comments") == definitions(db, "--no-comments")
        old.relay()
        assert_publishes(old)


@pytest.mark.parametrize("schema_from", ["a dump", "migrate"])
def test_a_data_only_restore_brings_every_event_back_once(stack, schema_from):
    make_every_state(stack)
    before, data = {view: contents(stack, view) for view in VIEWS}, dump(stack, *OUR_SCHEMAS, "--data-only")
    if schema_from == "a dump":
        dump_and_restore(stack, "--schema-only")
    else:
        drop_schemas(stack)
        stack.cli("migrate")
    # Like pg_restore, it goes on past the rows that migrate has made already.
    load(stack, data, stop_on_error=schema_from == "a dump")
    assert {view: contents(stack, view) for view in VIEWS} == before
    stack.relay(CONFIG)
    release_and_receive(stack)


def test_a_restore_over_the_database_itself_leaves_nothing_for_doctor(stack):
    load(stack, dump(stack, *OUR_SCHEMAS, "--clean", "--if-exists"))
    stack.relay()
    assert_publishes(stack)
    assert complaints(stack) == []


def test_a_database_made_from_a_template_works(stack):
    with Database(stack.postgres) as template:
        template.cli("migrate")
        stack.postgres.ask(f"DROP DATABASE {stack.name} WITH (FORCE)")
        stack.postgres.ask(f"CREATE DATABASE {stack.name} OWNER {stack.name} TEMPLATE {template.name}")
    stack.as_superuser(f"GRANT {template.name} TO {stack.name}")
    stack.relay()
    assert_publishes(stack)
    assert complaints(stack) == []


@pytest.mark.parametrize("cleaner", ["TRUNCATE {all}", "TRUNCATE {all} RESTART IDENTITY CASCADE", "{deletes}",
                                     "{deletes}; {reset}", "TRUNCATE {all}; {reset}"])
def test_publishing_goes_on_when_a_test_cleaner_empties_every_table(stack, cleaner):
    tables = stack.one(f"SELECT array_agg(schemaname || '.' || tablename) FROM pg_tables WHERE schemaname {OURS}")
    statements = cleaner.format(all=", ".join(tables), deletes="; ".join(f"DELETE FROM {name}" for name in tables),
                                reset=RESET_SEQUENCES)
    relays = [stack.relay(retry_max_attempts="1"), stack.relay(retry_max_attempts="1", wait_for="standing_by")]
    for _ in range(3):
        assert_publishes(stack)
        stack.wait_for_state(stack.enqueue("nowhere", ordering_key="k"), "review")
        stack.sql(statements)
        assert stack.states() == {}
    assert_publishes(stack)
    assert [relay.process.poll() for relay in relays] == [None, None]
    assert complaints(stack) == []
    for relay in relays:
        relay.stop()
    assert stack.received_ids() == []


@pytest.mark.parametrize("tool, pattern", [("knex and JDBC", r"\?"), ("Flyway", r"\$\{"),
                                           ("SQLAlchemy's text()", r"(?<![:\w\\]):\w+(?!:)|\\:")])
def test_the_printed_script_has_nothing_that_tools_rewrite(empty_db, tool, pattern):
    script = empty_db.cli("migrate", "--print").stdout
    assert [line for line in script.splitlines() if re.search(pattern, line)] == []


def test_the_printed_script_installs_the_same_with_crlf_line_endings(postgres, db):
    with Database(postgres) as other:
        other.sql(other.cli("migrate", "--print").stdout.replace("\n", "\r\n"))
        assert definitions(other) == definitions(db)
        assert complaints(other) == []


@pytest.mark.parametrize("was, becomes", [("%s", "%%s"), ("16777216", "1677721"), ("'pending'", "'PENDING'")])
def test_a_script_that_a_tool_has_changed_refuses_to_install(empty_db, was, becomes):
    script = empty_db.cli("migrate", "--print").stdout
    assert was in script
    with pytest.raises(psycopg.Error, match="changed|altered"):
        empty_db.sql(script.replace(was, becomes))
    assert empty_db.one("SELECT to_regnamespace('outbox')") is None


def assert_noticed_and_mended(db, damage):
    sound = definitions(db)
    db.sql(damage)
    assert any("outbox-relay migrate" in complaint for complaint in complaints(db)), damage
    db.cli("migrate")
    assert definitions(db) == sound, damage
    assert complaints(db) == []


@pytest.mark.parametrize("damage", [
    "CREATE OR REPLACE FUNCTION outbox.cancel(message_id text, reason text DEFAULT NULL) RETURNS boolean "
    "LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS 'BEGIN RETURN true; END'",
    "ALTER FUNCTION outbox.erase SECURITY INVOKER",
    "ALTER FUNCTION inbox.take RESET search_path",
    "DROP FUNCTION outbox.review_retry",
    "DROP FUNCTION outbox.schema_version CASCADE",
    "DROP FUNCTION outbox.doctor_facts",
    "DROP VIEW outbox.backlog CASCADE",
    "DROP VIEW outbox.event CASCADE",
], ids=lambda damage: damage[:45])
def test_doctor_notices_an_altered_or_dropped_definition_and_migrate_mends_it(db, damage):
    db.sql("SELECT outbox.grant(%s, unnest(ARRAY['operator', 'application']))", [db.new_role()])
    assert_noticed_and_mended(db, damage)


def test_doctor_notices_an_altered_view_and_migrate_mends_it(db):
    query = db.one("SELECT pg_get_viewdef('outbox.review_summary')").rstrip(";")
    assert_noticed_and_mended(db, f"CREATE OR REPLACE VIEW outbox.review_summary AS SELECT * FROM ({query}) v LIMIT 0")


def test_doctor_notices_each_dropped_trigger_and_migrate_mends_it(db):
    triggers = db.sql(f"""SELECT tgname, tgrelid::regclass::text FROM pg_trigger JOIN pg_class c ON c.oid = tgrelid
                          WHERE relnamespace::regnamespace::text {OURS} AND NOT tgisinternal AND tgparentid = 0""")
    assert triggers
    for name, table in triggers:
        assert_noticed_and_mended(db, f"DROP TRIGGER {name} ON {table}")


def test_an_applications_own_objects_in_a_schema_named_outbox_are_untouched(empty_db):
    db, role = empty_db, empty_db.new_role()
    db.sql(f"""CREATE SCHEMA outbox; GRANT USAGE ON SCHEMA outbox TO {role};
               CREATE TABLE outbox.letters (id serial, body text); GRANT SELECT, INSERT ON outbox.letters TO {role};
               GRANT USAGE ON outbox.letters_id_seq TO {role};
               CREATE VIEW outbox.unread AS TABLE outbox.letters; GRANT SELECT ON outbox.unread TO PUBLIC;
               CREATE FUNCTION outbox.stamp() RETURNS text RETURN upper('stamped')""")
    own = definitions(db)
    for step in (lambda: db.cli("migrate"), lambda: db.sql("SELECT outbox.grant(%s, 'operator')", [role]),
                 lambda: db.cli("migrate"), lambda: db.sql("SELECT outbox.revoke(%s)", [role])):
        step()
        assert own - definitions(db) == set()
        user = db.connect(autocommit=True, user=role)
        user.execute("INSERT INTO outbox.letters (body) VALUES (outbox.stamp()); TABLE outbox.unread")
        assert complaints(db) == []
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        user.execute("TABLE outbox.history")


@pytest.mark.parametrize("name, definition", [
    ("outbox.event", "TABLE outbox.event (id integer)"),
    ("outbox.message", "TABLE outbox.message (id integer)"),
    ("outbox.migration", "TABLE outbox.migration (version integer)"),
    ("inbox.message", "TABLE inbox.message (id integer)"),
    ("outbox.health", "VIEW outbox.health AS SELECT 'mine' AS \"check\""),
    ("outbox.cancel", "FUNCTION outbox.cancel(message_id text, reason text) RETURNS boolean RETURN true"),
    ("outbox.enqueue", "FUNCTION outbox.enqueue(letter text) RETURNS boolean RETURN true"),
])
def test_a_clash_of_names_is_a_clear_error_that_changes_nothing(empty_db, name, definition):
    empty_db.sql(f"CREATE SCHEMA outbox; CREATE SCHEMA inbox; CREATE {definition}")
    before = definitions(empty_db)
    result = empty_db.cli("migrate", expect=None)
    assert result.returncode != 0 and name in result.stderr and "rename" in result.stderr.lower()
    assert definitions(empty_db) == before


def test_a_session_in_the_replica_role_can_enqueue_and_is_told_why_it_cannot_insert(stack):
    stack.relay()
    loader = stack.connect(autocommit=True, user="postgres")
    loader.execute("SET session_replication_role = replica")
    sent = [stack.enqueue(on=loader, ordering_key="k"),
            stack.enqueue(on=loader, ordering_key="k", headers={"a": 1}, idempotency_key="once"),
            stack.enqueue(on=loader, ordering_key="k", deliver_at=stack.one("SELECT now() + interval '200 ms'"))]
    assert stack.received_ids(3) == sent
    with pytest.raises(psycopg.Error, match="session_replication_role"):
        loader.execute("INSERT INTO outbox.event (exchange, routing_key, payload) VALUES ('', 'q', '{}')")
    with pytest.raises(psycopg.Error, match="session_replication_role"):
        with loader.cursor().copy("COPY outbox.event (exchange, routing_key, payload) FROM STDIN") as copy:
            copy.write_row(["", "q", "{}"])
