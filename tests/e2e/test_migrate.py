import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.program import NEXT_RELEASE
from support.wait import wait_until

EXIT_BUSY, EXIT_SCHEMA, EXIT_DENIED = 75, 76, 77
NO_BROKER = {"OUTBOX_BROKER_URL": "amqp://127.0.0.1:1"}


def test_migrate_is_repeatable_and_keeps_events(empty_db):
    assert "Installed" in empty_db.cli("migrate").stdout
    empty_db.enqueue()
    assert empty_db.cli_json("migrate") == {"from_version": 2, "version": 2}
    assert empty_db.states() == {"pending": 1}


def test_several_migrations_may_run_at_once(empty_db):
    empty_db.sql(f"ALTER DATABASE {empty_db.name} SET default_transaction_isolation = serializable")
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda _: empty_db.cli("migrate"), range(6)))
    assert empty_db.sql("SELECT version FROM outbox.migration") == [(1,), (2,)]


def test_the_printed_script_is_plain_sql_that_leaves_the_session_as_it_was(empty_db):
    script = empty_db.cli("migrate", "--print", env={"OUTBOX_DATABASE_URL": "not even valid"}).stdout
    assert "${" not in script  # Flyway would take it for a placeholder
    subprocess.run([empty_db.postgres.bindir / "psql", "-Xq", "-v", "ON_ERROR_STOP=1",
                    empty_db.env["OUTBOX_DATABASE_URL"]],
                   input=script, text=True, check=True)
    tool = empty_db.connect()
    settings = "SELECT current_setting('search_path'), current_setting('lock_timeout')"
    before = tool.execute(settings).fetchone()
    tool.execute(script)
    assert tool.execute(settings).fetchone() == before
    tool.commit()
    assert "up to date" in empty_db.cli("migrate").stdout


def test_a_schema_made_beforehand_needs_no_right_to_create_schemas(empty_db):
    role = empty_db.new_role()
    as_role = {"OUTBOX_DATABASE_URL": empty_db.postgres.url(empty_db.name, role)}
    assert "permission denied" in empty_db.cli("migrate", env=as_role, expect=EXIT_DENIED).stderr
    empty_db.as_superuser(f"CREATE SCHEMA outbox AUTHORIZATION {role}; CREATE SCHEMA inbox AUTHORIZATION {role}")
    empty_db.cli("migrate", env=as_role)


def test_grants_survive_an_upgrade(db):
    role = db.new_role()
    db.sql(f"GRANT USAGE ON SCHEMA outbox TO {role}; "
           f"GRANT EXECUTE ON FUNCTION outbox.enqueue_bytes, outbox.add_event TO {role}; "
           f"GRANT SELECT ON outbox.event_status TO {role}")
    assert "from version 2 to 3" in db.cli("migrate", program=NEXT_RELEASE).stdout
    application = db.connect(autocommit=True, user=role)
    db.enqueue(payload=b"x", on=application)
    assert application.execute("SELECT state FROM outbox.event_status").fetchall() == [("pending",)]


def test_an_upgrade_does_not_queue_writers_behind_its_lock_wait(db):
    long_transaction = db.connect()
    db.enqueue(on=long_transaction)
    assert "nothing was changed" in db.cli("migrate", "--wait", "1ms", program=NEXT_RELEASE, expect=EXIT_BUSY).stderr

    timeouts = db.postgres.log().count("lock timeout")
    with ThreadPoolExecutor() as pool:
        upgrade = pool.submit(db.cli, "migrate", program=NEXT_RELEASE)
        # These would hang until the long transaction ends, were the upgrade to stay in the lock's queue.
        wait_until(lambda: db.enqueue() and db.postgres.log().count("lock timeout") >= timeouts + 2)
        assert not upgrade.done()
        long_transaction.commit()
        assert "Upgraded" in upgrade.result().stdout


def test_a_running_relay_keeps_working_across_an_upgrade(stack):
    relay = stack.relay(retry_delays="50ms")
    for published in (1, 2):
        stack.enqueue(ordering_key="k")
        stack.enqueue("nowhere", ordering_key=published)
        stack.enqueue(ordering_key=published)
        stack.wait_for_states(published=published, review=published, blocked=published)
        stack.cli("migrate", program=NEXT_RELEASE)
    assert not relay.logged("publishing_interrupted")


def test_an_older_program_leaves_a_newer_schema_alone(db):
    db.cli("migrate", program=NEXT_RELEASE)
    db.sql("CREATE OR REPLACE FUNCTION outbox.tidy() RETURNS void LANGUAGE sql AS 'SELECT /* newer */'")
    assert db.cli_json("migrate")["version"] == 3
    assert "newer" in db.one("SELECT prosrc FROM pg_proc WHERE proname = 'tidy'")


def test_definitions_only_move_forward_within_a_version(db):
    def pose_as_revision(step):
        db.sql("SELECT outbox.note_installed(i || jsonb_build_object('revision', (i -> 'revision')::integer + %s, "
               "'checksum', 'another', 'names', i -> 'names' || '\"outbox.other()\"')) FROM outbox.installed() i",
               [step])
        db.sql("CREATE OR REPLACE FUNCTION outbox.tidy() RETURNS void LANGUAGE sql AS 'SELECT /* other */'; "
               "CREATE OR REPLACE FUNCTION outbox.lock_id(other integer) RETURNS integer RETURN 1; "
               "CREATE OR REPLACE FUNCTION outbox.other() RETURNS integer RETURN 1")

    others = "SELECT count(*) FROM pg_proc WHERE prokind = 'f' AND pronamespace = 'outbox'::regnamespace " \
             "AND proname IN ('tidy', 'lock_id', 'other') AND pg_get_functiondef(oid) ~ 'other'"
    pose_as_revision(+1)
    db.cli("migrate")
    assert db.one(others) == 3
    pose_as_revision(-2)
    assert "older than this program; run 'outbox-relay migrate'" in db.cli("status", expect=EXIT_SCHEMA).stderr
    db.cli("migrate")
    assert db.one(others) == 0


@pytest.mark.parametrize("schema, advice", [
    ("none", "no outbox schema; run 'outbox-relay migrate'"),
    ("older", "at version 2 and this program needs 3; run 'outbox-relay migrate'"),
    ("newer", "upgrade outbox-relay"),
])
def test_run_says_what_to_do_about_a_schema_that_it_cannot_use(empty_db, schema, advice):
    if schema != "none":
        empty_db.cli("migrate")
    if schema == "newer":
        empty_db.sql("""SELECT outbox.note_installed(outbox.installed() || '{"version": 4, "usable_from": 4}')""")
    assert advice in empty_db.cli("run", env=NO_BROKER, program=NEXT_RELEASE, expect=EXIT_SCHEMA).stderr
