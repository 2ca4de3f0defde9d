"""Upgrades from the first release, whose own program makes the databases."""
import itertools
import json
import re
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from support.doctor import complaints
from support.dumps import definitions, dump, holds
from support.every_state import (CONFIG, VIEWS, columns_of, contents, enqueue, make_every_state, payload_of,
                                 release_and_receive)
from support.program import BASE_ENV, PROGRAM, RELEASED
from support.released import ReleasedStack
from support.traffic import Traffic
from support.wait import wait_until

EXIT_SCHEMA = 76
PROFILES = ("application", "consumer", "monitor", "relay", "operator")
ADOPT = ("adopt", "app_outbox", "--to=", "routing_key='q'", "payload=body", "message_id=name", "ordering_key='app'",
         "--then", "sent = true")

# Each takes the message id, and uses a key of its own.
WRITES = {
    "enqueue": "SELECT outbox.enqueue('', 'q', '{}', message_id => %s, ordering_key => 'enqueue'::text)",
    "idempotent": "SELECT outbox.enqueue('', 'q', '{}', message_id => m, idempotency_key => m, "
                  "ordering_key => 'idempotent'::text) FROM (SELECT %s::text) one (m)",
    "insert": "INSERT INTO outbox.event (exchange, routing_key, payload, message_id, ordering_key) "
              "VALUES ('', 'q', '{}', %s, 'insert')",
    "adopted": "INSERT INTO app_outbox (name) VALUES (%s)",
}


@pytest.fixture
def old(postgres, rabbitmq):
    with ReleasedStack(postgres, rabbitmq) as stack:
        yield stack


def adopt_a_table(old):
    old.sql("CREATE TABLE app_outbox (id serial PRIMARY KEY, name text, body json DEFAULT '{}', sent boolean)")
    old.cli(*ADOPT)


def with_own_inbox_keys(value):
    """The first release gave an inbox message in review the key inbox:QUEUE:KEY, and a pointer to the real one."""
    return json.loads(re.sub(r'(?<=")inbox:in:|, \\?"inbox_id\\?": \d+', '', json.dumps(value)))


def but_for_the_inbox(view, rows):
    """What the changelog says about the inbox: its messages left one view and joined two, and are blocked sooner."""
    if view == "inbox.work":
        return [{**row, "state": None, "due_at": None} if row["state"] in ("ready", "blocked") else row for row in rows]
    if view == "inbox.backlog":
        waiting = [row for row in rows if row["state"] in ("ready", "blocked")]
        return [sum(int(row["messages"]) for row in waiting), *(row for row in rows if row not in waiting)]
    is_inbox = {"outbox.backlog": lambda row: row["routing_key"] == "in",
                "outbox.blocked_keys": lambda row: row["message_id"].startswith("in "),
                "outbox.event_detail": lambda row: row["place"] == "inbox"}.get(view)
    return [row for row in rows if not (is_inbox and is_inbox(row))]


def exported(stack):
    lines = [json.loads(line) for line in stack.cli("review", "export").stdout.splitlines()]
    return [{name: value for name, value in line.items() if name != "destination"} for line in lines]


def test_the_views_show_the_same_rows_after_the_upgrade(old):
    make_every_state(old)
    columns = {view: columns_of(old, view) for view in VIEWS}
    before, export = {view: contents(old, view) for view in VIEWS}, exported(old)
    assert all(rows for view, rows in before.items() if view != "outbox.missing_grants")

    old.upgrade()
    for view in VIEWS:
        assert but_for_the_inbox(view, contents(old, view, columns[view])) == but_for_the_inbox(
            view, with_own_inbox_keys(before[view])), view
    assert exported(old) == with_own_inbox_keys(export)
    for view in ("outbox.event", "outbox.waiting", "outbox.review", "outbox.history"):
        assert columns_of(old, view) == [*columns[view], "destination", *["is_copy"] * (view == "outbox.history")]
    assert complaints(old) == []


def test_the_new_relay_delivers_everything_that_was_undelivered_in_order(old):
    make_every_state(old)
    # As if their time came while no relay ran.
    old.sql("UPDATE outbox.waiting SET due_at = now() WHERE kind = 'retry'")
    old.upgrade()
    enqueue(old, "retry 4", ordering_key="retry")
    old.broker.queue("later")
    old.relay(CONFIG)

    assert {message.id: message.properties.app_id for message in old.broker.take("later", 2)} == {
        "retry 1": None, "dead": "shop"}
    arrived = old.received_ids(5)
    assert [each for each in arrived if each.startswith("retry")] == ["retry 2", "retry 3", "retry 4"]
    assert [each for each in arrived if each.startswith("pending")] == ["pending 1", "pending 2"]
    release_and_receive(old, pending=False)
    assert old.one("SELECT outbox.cancel('scheduled')")
    assert enqueue(old, "once", idempotency_key="once") == "once"
    undelivered = "SELECT message_id FROM outbox.event_status WHERE settled_at IS NULL"
    wait_until(lambda: old.sql(undelivered) == [("in review 1",)], "only the inbox's message to be left")
    assert old.received_ids() == []


def test_an_event_scheduled_before_the_upgrade_falls_due_after_it(old):
    enqueue(old, "soon", deliver_at=old.one("SELECT now() + interval '2 seconds'"))
    old.upgrade()
    old.relay()
    assert [message.body.decode() for message in old.broker.take("q", 1)] == [payload_of("soon")]
    assert wait_until(lambda: old.sql("SELECT settled_at >= deliver_at FROM outbox.history")) == [(True,)]


def test_the_inbox_carries_on_where_it_was(old):
    def work():
        rows = old.sql("SELECT message_id, convert_from(payload, 'UTF8'), id, attempt FROM inbox.take('in', 10)")
        for message_id, payload, *lease in rows:
            assert payload == payload_of(message_id)
            old.sql("SELECT inbox.complete(%s, %s)", lease)
        return sorted(row[0] for row in rows)

    make_every_state(old)
    (lease,) = old.sql("SELECT id, attempt FROM inbox.work WHERE message_id = 'in taken 1'")
    old.upgrade()
    assert work() == ["in ready"]
    old.sql("SELECT inbox.complete(%s, %s)", lease)
    assert work() == ["in taken 2"]
    old.cli("review", "restore", "in discarded")
    old.cli("review", "retry", "--source", "inbox", "--yes")
    assert (work(), work(), work()) == (["in discarded", "in review 1"], ["in review 2"], [])
    assert old.sql("SELECT inbox.first_time('c', 'seen'), inbox.is_newer('c', 7, 2), verdict "
                   "FROM inbox.begin_effect('c', 'mailed')") == [(False, False, "ack")]


def test_old_history_can_be_restored_replayed_and_erased(old):
    make_every_state(old)
    old.upgrade()
    old.relay(CONFIG)
    old.received_ids(2)

    old.cli("review", "restore", "discarded")
    assert old.status("discarded")["state"] == "review"
    old.cli("review", "edit", "discarded", "--set-routing-key", "q")
    old.cli("review", "retry", "discarded")
    assert [message.body.decode() for message in old.broker.take("q", 1)] == [payload_of("discarded")]

    assert old.one("SELECT replayed FROM outbox.replay('{published, bytes, erased}')") == 2
    again = {message.id: message for message in old.broker.take("q", 2)}
    assert again["bytes"].body == bytes(range(256)) * 40
    assert (again["published"].properties.priority, again["published"].properties.headers["list"]) == (3, [1.5, None])

    for message_id in ("published", "replayed", "expired", "edited"):
        assert holds(old, payload_of(message_id))
        old.sql("SELECT outbox.erase(ARRAY[%s])", [message_id])
        assert not holds(old, payload_of(message_id))


def test_a_replay_of_old_history_passes_over_the_copies_of_old_replays(old):
    make_every_state(old)
    old.upgrade()
    assert old.one("SELECT replayed FROM outbox.replay('{replayed}')") == 1


def test_old_history_ages_out_and_takes_nothing_undelivered_with_it(old):
    make_every_state(old)
    old.upgrade()
    old.relay(CONFIG, history_keep="1s")
    wait_until(lambda: old.one("SELECT count(*) FROM outbox.history") == 0, "history to age out", timeout=70)
    wait_until(lambda: not holds(old, payload_of("published")), "its payloads to go", timeout=70)
    release_and_receive(old)


@pytest.mark.parametrize("forgotten", [False, True], ids=["as granted", "forgotten by version 1"])
def test_every_role_can_still_do_its_job(old, forgotten):
    roles = {profile: old.new_role() for profile in PROFILES}
    for profile, role in roles.items():
        old.sql("SELECT outbox.grant(%s, %s)", [role, profile])
    if forgotten:
        old.sql("DELETE FROM outbox.grantee")
    old.upgrade()
    urls = {profile: old.postgres.url(old.name, role) for profile, role in roles.items()}
    old.broker.queue("in")
    old.relay(inbox_queues="in", retry_max_attempts="1", database_url=urls["relay"])

    application = old.connect(autocommit=True, user=roles["application"])
    old.enqueue("in", on=application)
    application.execute("INSERT INTO outbox.event (exchange, routing_key, payload) VALUES ('', 'nowhere', '1') "
                        "RETURNING id, message_id")
    old.wait_for_states(published=1, review=1)
    consumer = old.connect(autocommit=True, user=roles["consumer"])
    wait_until(lambda: consumer.execute("SELECT inbox.complete(id, attempt) FROM inbox.take('in')").rowcount)
    old.cli("review", "list", env={"OUTBOX_DATABASE_URL": urls["monitor"]})
    old.cli("review", "discard", "--all", "--yes", env={"OUTBOX_DATABASE_URL": urls["operator"]})
    assert old.states() == {"published": 1, "discarded": 1}
    assert complaints(old) == []


def test_grants_made_by_hand_give_what_they_gave(old):
    role = old.new_role()
    old.sql(f"""GRANT USAGE ON SCHEMA outbox TO {role}; GRANT EXECUTE ON FUNCTION outbox.enqueue_bytes TO {role};
                GRANT INSERT ON outbox.event TO {role}; GRANT SELECT (message_id) ON outbox.waiting TO {role};
                GRANT SELECT ON outbox.history, outbox.event_status, outbox.backlog TO {role}""")
    old.upgrade()
    old.relay()
    user = old.connect(autocommit=True, user=role)
    old.enqueue(payload=b"x", on=user)
    user.execute(WRITES["insert"], ["inserted"])
    old.enqueue(message_id="scheduled", deliver_at="2999-01-01")
    old.wait_for_states(published=2, scheduled=1)
    assert [user.execute(f"SELECT * FROM outbox.{view}").rowcount
            for view in ("history", "event_status", "backlog")] == [2, 3, 1]
    assert user.execute("SELECT message_id FROM outbox.waiting").fetchall() == [("scheduled",)]
    for relation in ("waiting", "event", "message"):
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            user.execute(f"SELECT payload FROM outbox.{relation}")


def test_a_users_own_views_and_functions_show_events_from_before_and_after(old):
    old.sql("""CREATE VIEW settled AS SELECT message_id, outcome FROM outbox.history;
               CREATE FUNCTION was_sent(m text) RETURNS boolean LANGUAGE sql
                   RETURN EXISTS (SELECT FROM outbox.history WHERE message_id = m);
               CREATE INDEX ON outbox.history (routing_key);
               CREATE VIEW undelivered AS SELECT * FROM outbox.event;
               CREATE VIEW troubles AS SELECT "check" FROM outbox.health WHERE level = 'critical'""")
    relay = old.relay()
    old.wait_for_state(enqueue(old, "before"), "published")
    relay.stop()
    old.upgrade()
    enqueue(old, "after")
    assert old.sql("SELECT message_id FROM undelivered") == [("after",)]
    assert old.sql("TABLE troubles") == [("relay",)]
    old.relay()
    old.wait_for_state("after", "published")
    assert sorted(old.sql("TABLE settled")) == [("after", "published"), ("before", "published")]
    assert old.sql("SELECT was_sent('before'), was_sent('after'), was_sent('never')") == [(True, True, False)]


def test_what_cannot_be_carried_over_stops_the_upgrade_and_is_named(old):
    attached = {
        "publication my_feed": "CREATE PUBLICATION my_feed FOR TABLE outbox.event",
        "trigger my_archive": "CREATE TRIGGER my_archive BEFORE UPDATE ON outbox.history FOR EACH ROW "
                              "EXECUTE FUNCTION suppress_redundant_updates_trigger()",
        "constraint my_check": "ALTER TABLE outbox.event ADD CONSTRAINT my_check CHECK (exchange = '')",
        "index outbox.my_unique": "CREATE UNIQUE INDEX my_unique ON outbox.event (message_id)",
        "column my_column of table outbox.waiting": "ALTER TABLE outbox.waiting ADD my_column text",
        "policy my_policy": "CREATE POLICY my_policy ON outbox.history USING (false)",
        "constraint my_key": "CREATE TABLE note (id bigint CONSTRAINT my_key REFERENCES outbox.review)",
        "function public.my_rows()": "CREATE FUNCTION my_rows() RETURNS SETOF outbox.review LANGUAGE sql "
                                     "AS 'TABLE outbox.review'",
        "materialized view public.my_cache": "CREATE MATERIALIZED VIEW my_cache AS SELECT id FROM outbox.history",
        "view public.my_versions": "CREATE VIEW my_versions AS SELECT xmin::text AS version FROM outbox.history",
    }
    old.sql(";".join(attached.values()))
    with pytest.raises(psycopg.errors.DependentObjectsStillExist) as refusal:
        old.sql(old.cli("migrate", "--print", program=PROGRAM).stdout)
    named = refusal.value.diag.message_primary.split("carry over: ")[1]
    assert [name for name in attached if name not in named] == []
    assert len(named.split(", ")) == len(attached)
    assert old.one("SELECT version FROM outbox.schema_version()") == 1


@pytest.mark.parametrize("isolation", ["REPEATABLE READ", "SERIALIZABLE"])
def test_the_script_does_not_upgrade_from_an_old_snapshot(old, isolation):
    migration = old.connect(autocommit=True)
    migration.execute(f"BEGIN ISOLATION LEVEL {isolation}; SELECT 1")
    enqueue(old, "after the snapshot")
    with pytest.raises(psycopg.errors.InvalidTransactionState, match="READ COMMITTED"):
        migration.execute(old.cli("migrate", "--print", program=PROGRAM).stdout)
    migration.execute("ROLLBACK")
    old.sql(f"ALTER DATABASE {old.name} SET default_transaction_isolation = '{isolation}'")
    old.upgrade()
    assert old.states() == {"pending": 1}


def test_a_cancel_from_a_snapshot_older_than_the_upgrade_fails_and_does_not_answer_no(old):
    old.enqueue(message_id="scheduled", deliver_at="2999-01-01")
    application = old.connect(autocommit=True)
    application.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    old.upgrade()
    with pytest.raises(psycopg.errors.SerializationFailure):
        application.execute("SELECT outbox.cancel('scheduled')")
    application.execute("ROLLBACK; BEGIN ISOLATION LEVEL REPEATABLE READ")
    assert application.execute("SELECT outbox.cancel('scheduled'), outbox.cancel('none')").fetchone() == (True, False)


def test_an_upgraded_schema_equals_a_fresh_one(old, db):
    for profile in PROFILES:
        role = old.new_role()
        for each in (old, db):
            each.sql("SELECT outbox.grant(%s, %s)", [role, profile])
    make_every_state(old)
    old.upgrade()
    assert definitions(old) == definitions(db)


def test_old_relays_that_run_through_the_upgrade_publish_nothing_wrong_and_say_why_they_stop(old):
    relays = [old.relay(), old.relay(wait_for="standing_by")]
    with Traffic(old) as traffic:
        traffic.wait_for_progress()
        old.upgrade()
        for relay in relays:
            assert relay.process.wait(30) == EXIT_SCHEMA
            assert "upgrade outbox-relay" in relay.log()
        old.relay()
        traffic.wait_for_progress()
        traffic.audit(interruptions=1)


def test_writers_go_on_through_the_upgrade_and_lose_nothing(old):
    def write(way):
        connection = old.connect(autocommit=True)
        connection.prepare_threshold = 0
        for n in itertools.count():
            connection.execute(WRITES[way], [f"{way} {n}"])
            written[way].append(f"{way} {n}")
            if stopping.wait(0.005):
                return

    def wait_for_more():
        goals = {way: len(ids) + 20 for way, ids in written.items()}
        wait_until(lambda: any(writer.done() for writer in writers)
                   or all(len(written[way]) >= goal for way, goal in goals.items()), "each writer to commit")

    adopt_a_table(old)
    written, stopping = {way: [] for way in WRITES}, threading.Event()
    with ThreadPoolExecutor(len(WRITES)) as pool:
        writers = [pool.submit(write, way) for way in WRITES]
        try:
            wait_for_more()
            old.upgrade()
            wait_for_more()
        finally:
            stopping.set()
    assert [writer.exception() for writer in writers] == [None] * len(WRITES)

    old.relay()
    arrived = old.received_ids(sum(map(len, written.values())))
    assert {way: [each for each in arrived if each.startswith(way)] for way in WRITES} == written
    assert old.one("SELECT bool_and(sent) FROM app_outbox")


@pytest.mark.parametrize("isolation", ["READ COMMITTED", "REPEATABLE READ"])
def test_a_call_that_began_on_the_old_schema_ends_on_the_new(old, isolation):
    def write(statement, message_id):
        connection = old.connect(autocommit=True)
        connection.execute(f"SET SESSION CHARACTERISTICS AS TRANSACTION ISOLATION LEVEL {isolation}")
        connection.execute(statement, [message_id])

    adopt_a_table(old)
    scheduled = "SELECT outbox.enqueue('', 'q', '{}'::json, correlation_id => %s, deliver_at => '2999-01-01')"
    writes = {**WRITES, "scheduled": scheduled, "two in one statement": f"{scheduled} FROM generate_series(1, 2)"}
    migration = old.connect()
    migration.execute(old.cli("migrate", "--print", program=PROGRAM).stdout)
    with ThreadPoolExecutor(len(writes)) as pool:
        writers = [pool.submit(write, statement, way) for way, statement in writes.items()]
        try:
            wait_until(lambda: old.one("SELECT count(DISTINCT pid) FROM pg_locks WHERE NOT granted") == len(writes),
                       "each writer to wait for the upgrade")
        finally:
            migration.commit()
    assert [writer.exception() for writer in writers] == [None] * len(writes)
    old.relay(program=PROGRAM)
    assert sorted(old.received_ids(len(WRITES))) == sorted(WRITES)
    old.wait_for_states(published=len(WRITES), scheduled=3)


@pytest.mark.parametrize("interruption", ["Ctrl-C", "lost connection"])
def test_an_interrupted_upgrade_changes_nothing(old, interruption):
    make_every_state(old)
    before = dump(old)
    old.as_superuser("""
        CREATE FUNCTION linger() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
            IF to_regclass('outbox.history_v1') IS NOT NULL THEN PERFORM pg_sleep(100); END IF;
        END $$;
        CREATE EVENT TRIGGER linger ON ddl_command_end WHEN TAG IN ('CREATE VIEW') EXECUTE FUNCTION linger()""")
    migrate = old.workspace.spawn([PROGRAM, "migrate"], "migrate.log", {**BASE_ENV, **old.env})
    lingering = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'"
    backend = wait_until(lambda: old.one(lingering), "the upgrade to be half done")
    if interruption == "Ctrl-C":
        migrate.send_signal(signal.SIGINT)
    else:
        old.sql("SELECT pg_terminate_backend(%s)", [backend])
    assert migrate.wait(10) != 0
    wait_until(lambda: not old.one(lingering), "its statement to end")

    old.as_superuser("DROP FUNCTION linger CASCADE")
    assert dump(old) == before
    old.upgrade()
    old.relay(CONFIG)
    release_and_receive(old)


def test_the_old_program_leaves_the_new_schema_alone(old):
    old.upgrade()
    old.enqueue()
    before = dump(old)
    for command in ("migrate", "run"):
        assert "upgrade outbox-relay" in old.cli(command, program=RELEASED, expect=EXIT_SCHEMA).stderr
    assert dump(old) == before
