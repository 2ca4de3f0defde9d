import json
import re
import signal
import subprocess
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from support.program import BASE_ENV, PROGRAM, ROOT
from support.wait import wait_until

EXIT_USAGE, EXIT_BAD_INPUT, EXIT_BUSY, EXIT_DENIED = 64, 65, 75, 77
DEBEZIUM = """CREATE TABLE outboxevent (id uuid PRIMARY KEY, aggregatetype varchar(255) NOT NULL,
              aggregateid varchar(255) NOT NULL, type varchar(255) NOT NULL, payload jsonb)"""
POLLED = """CREATE TABLE polled (id bigserial PRIMARY KEY, topic text DEFAULT 'q', key text, body text DEFAULT '{}',
            sent_at timestamptz, spare integer)"""
MAPPING = ["--to", "", "routing_key=topic", "payload=body", "ordering_key=key", "message_id=id"]


def enqueued(db):
    return [row[0] for row in db.sql("SELECT message_id FROM outbox.event ORDER BY id")]


def test_debeziums_layout_is_published_though_each_row_is_deleted_at_once(stack):
    stack.broker.queue("orders", "it's\\events", "outbox.event.Order")
    stack.sql(DEBEZIUM)
    role = stack.new_role()
    stack.sql(f"GRANT INSERT, DELETE ON outboxevent TO {role}")
    stack.cli("adopt", "outboxevent", "--preset", "debezium", "--to", "it's\\events")
    stack.relay()

    application = stack.connect(user=role)
    ids = [str(uuid.uuid4()) for _ in range(3)]
    for id_, payload, end in zip(ids, ['{"n": 0}', '{"n": 1}', None], ["rollback", "commit", "commit"]):
        application.execute("INSERT INTO outboxevent VALUES (%s, 'Order', '17', 'OrderPaid', %s)", [id_, payload])
        assert application.execute("DELETE FROM outboxevent").rowcount == 1
        getattr(application, end)()

    paid, empty = stack.broker.take("orders", 2)
    assert (paid.id, paid.body, paid.properties.type) == (ids[1], b'{"n": 1}', "OrderPaid")
    assert paid.properties.headers == {"id": ids[1], "aggregateid": "17", "x-ordering-key": "Order/17"}
    assert (empty.id, empty.body) == (ids[2], b"null")


@pytest.mark.parametrize("then, left", [("sent_at = now()", "count(sent_at) = count(*)"), ("delete", "count(*) = 1")])
def test_unsent_rows_are_taken_over_with_no_gap_while_the_application_writes(db, then, left):
    db.sql(POLLED)
    db.sql("INSERT INTO polled (sent_at) VALUES (now())")
    committed, done = [], threading.Event()

    def write(key):
        connection = db.connect(autocommit=True)
        while not done.is_set():
            committed.extend(connection.execute("INSERT INTO polled (key) VALUES (%s) RETURNING id", [key]).fetchone())

    with ThreadPoolExecutor() as pool:
        writers = [pool.submit(write, key) for key in "abc"]
        try:
            wait_until(lambda: len(committed) > 100)
            db.cli("adopt", "polled", *MAPPING, "--unsent", "sent_at IS NULL", "--then", then)
            mark = len(committed)
            wait_until(lambda: len(committed) > mark + 100)
        finally:
            done.set()
    assert [writer.result() for writer in writers] == [None] * 3
    assert sorted(map(int, enqueued(db))) == sorted(committed)
    for ids, in db.sql("SELECT array_agg(message_id::bigint ORDER BY id) FROM outbox.event GROUP BY ordering_key"):
        assert ids == sorted(ids)
    assert db.one(f"SELECT {left} FROM polled")


def test_it_waits_for_an_open_writer_without_holding_up_others(db):
    db.sql(POLLED)
    slow = db.connect()
    slow.execute("INSERT INTO polled DEFAULT VALUES")
    arguments = ["adopt", "polled", *MAPPING, "--unsent", "true"]
    assert "nothing was changed" in db.cli(*arguments, "--wait", "1ms", expect=EXIT_BUSY).stderr

    with subprocess.Popen([PROGRAM, *arguments], env={**BASE_ENV, **db.env}, stderr=subprocess.PIPE) as adopting:
        assert b"Waiting" in adopting.stderr.readline()
        db.sql("INSERT INTO polled DEFAULT VALUES")
        slow.commit()
    assert adopting.returncode == 0 and enqueued(db) == ["1", "2"]


def test_the_printed_sql_does_the_same_and_again_only_replaces_the_mapping(db):
    db.sql(POLLED)
    db.sql("INSERT INTO polled DEFAULT VALUES")
    script = db.cli("adopt", "polled", *MAPPING, "--unsent", "true", "--print").stdout
    assert enqueued(db) == []
    with pytest.raises(psycopg.errors.RaiseException, match="READ COMMITTED"):
        db.connect(autocommit=True).execute(f"BEGIN ISOLATION LEVEL REPEATABLE READ; {script}")
    db.sql(script)
    db.cli("adopt", "polled", *MAPPING, "message_id='new-' || id", "--unsent", "true")
    db.sql("INSERT INTO polled DEFAULT VALUES")
    assert enqueued(db) == ["1", "new-2"]


def test_undo_leaves_the_table_as_it_was_and_keeps_the_events(db):
    db.sql(POLLED)
    db.cli("adopt", "polled", *MAPPING)
    db.sql("INSERT INTO polled DEFAULT VALUES")
    db.cli("adopt", "polled", "--undo")
    db.sql("INSERT INTO polled DEFAULT VALUES")
    assert enqueued(db) == ["1"]
    assert db.sql("SELECT FROM pg_proc WHERE pronamespace = 'public'::regnamespace") == []
    assert "has not been adopted" in db.cli("adopt", "polled", "--undo", expect=EXIT_BAD_INPUT).stderr


def test_it_outlasts_changes_to_the_table_and_to_the_outbox(db):
    db.sql(POLLED)
    db.cli("adopt", "polled", *MAPPING)
    for change in ["SELECT", "ALTER TABLE polled DROP spare", "ALTER TABLE polled ADD more text",
                   "ALTER TABLE polled ALTER id TYPE integer, ALTER body TYPE varchar",
                   "UPDATE outbox.migration SET checksum = ''"]:
        db.sql(change)
        db.cli("migrate")
        db.sql("INSERT INTO polled SELECT FROM generate_series(1, 10)")
    assert len(enqueued(db)) == 50


@pytest.mark.parametrize("kind, value, sent", [
    ("text", '{"a":  "\\\\é"}', ('{"a":  "\\\\é"}', None)), ("varchar", "<a>é</a>", (None, "<a>é</a>".encode())),
    ("text", None, ("null", None)), ("json", '{"b":1, "a":2}', ('{"b":1, "a":2}', None)),
    ("bytea", b"\0\xff", (None, b"\0\xff")), ("bytea", None, (None, b"")),
])
def test_a_payload_of_any_type_is_sent_as_it_is(db, kind, value, sent):
    db.sql(f'CREATE TABLE "Out Box" ("eventType" text, "the body" {kind}, found text, new text) '
           'PARTITION BY HASH (found)')
    db.sql('CREATE TABLE part PARTITION OF "Out Box" FOR VALUES WITH (MODULUS 1, REMAINDER 0)')
    db.cli("adopt", "Out Box", "exchange=found", "routing_key=eventType", "payload=the body")
    db.sql("INSERT INTO part VALUES (NULL, %s, 'x')", [value])
    assert db.sql("SELECT exchange, routing_key, payload::text, payload_bytes FROM outbox.event") == [("x", "", *sent)]


@pytest.mark.parametrize("arguments, code, complaint", [
    (["absent", *MAPPING], EXIT_BAD_INPUT, "there is no table absent"),
    (["outbox.event", *MAPPING], EXIT_BAD_INPUT, "not a table of the application's"),
    (["polled", "routing_key=topic", "payload=body"], EXIT_USAGE, "--to EXCHANGE"),
    (["polled", "--to", "x", "payload=body"], EXIT_BAD_INPUT, "lacks routing_key"),
    (["polled", *MAPPING, "colour=key"], EXIT_BAD_INPUT, "no field 'colour'"),
    (["polled", *MAPPING, "type=kind"], EXIT_BAD_INPUT, 'type: column "kind" does not exist'),
    (["polled", *MAPPING, "type"], EXIT_USAGE, "FIELD=COLUMN"),
    (["polled", *MAPPING], EXIT_BAD_INPUT, "--unsent"),
    (["polled", *MAPPING, "--unsent", "false", "priority=sent_at"], EXIT_BAD_INPUT, "cannot cast"),
    (["polled", *MAPPING, "--unsent", "false", "--then", "snt = 1"], EXIT_BAD_INPUT, '"snt"'),
    (["polled", *MAPPING, "--unsent", "true", "type=repeat('x', 256)"], EXIT_BAD_INPUT, "type is 256 bytes"),
    (["polled", *MAPPING, "deliver_at=sent_at::timestamp"], EXIT_BAD_INPUT, "AT TIME ZONE"),
    (["parent", *MAPPING], EXIT_BAD_INPUT, "inherit"),
    (["outboxevent", "--preset", "debezium", "--to", "x", "--unsent", "true"], EXIT_BAD_INPUT, "--order-by"),
    (["outboxevent", "--preset", "kafka"], EXIT_USAGE, "'debezium'"),
])
def test_a_mistake_is_named_and_changes_nothing(db, arguments, code, complaint):
    db.sql(f"{POLLED}; {DEBEZIUM}; INSERT INTO polled DEFAULT VALUES")
    db.sql("CREATE TABLE parent (LIKE polled); CREATE TABLE child () INHERITS (parent)")
    assert complaint in db.cli("adopt", *arguments, expect=code).stderr
    assert db.sql("SELECT FROM pg_trigger WHERE tgname = 'outbox_relay'") == enqueued(db) == []


def test_the_order_of_unsent_rows_is_that_of_their_own_columns(db):
    db.sql("CREATE TABLE t AS SELECT n::text AS name, 9 + n % 2 AS type, '' AS none FROM generate_series(1, 100) n")
    db.cli("adopt", "t", "--to", "x", "routing_key=name", "payload=name", "message_id=name", "type=type",
           "headers=none", "--unsent", "true", "--order-by", "type")
    assert enqueued(db) == [str(n) for n in (*range(2, 101, 2), *range(1, 101, 2))]


def test_undoing_a_renamed_table_leaves_its_successor_adopted(db):
    db.sql("CREATE TABLE polled (id integer, topic text, key text, body text)")
    db.cli("adopt", "polled", *MAPPING)
    db.sql(f"ALTER TABLE polled RENAME TO retired; {POLLED}")
    db.cli("adopt", "polled", *MAPPING)
    db.cli("adopt", "retired", "--undo")
    db.sql("INSERT INTO polled DEFAULT VALUES")
    assert enqueued(db) == ["1"]


def test_a_mapped_column_is_renamed_in_one_transaction_as_the_manual_says(db):
    db.sql(POLLED)
    db.cli("adopt", "polled", *MAPPING)
    (recipe,) = re.findall(r"```sql\n(.*?)```", (ROOT / "docs" / "adopting.md").read_text(), re.S)
    db.sql(recipe.replace("app.outbox", "polled"))
    db.sql("INSERT INTO polled (subject) VALUES ('renamed')")
    assert db.sql("SELECT exchange, routing_key FROM outbox.event") == [("orders", "renamed")]


def test_ctrl_c_ends_a_takeover_and_changes_nothing(db):
    db.sql(f"{POLLED}; INSERT INTO polled DEFAULT VALUES")
    arguments = ["adopt", "polled", *MAPPING, "--unsent", "pg_sleep(600) IS NOT NULL"]
    with subprocess.Popen([PROGRAM, *arguments], env={**BASE_ENV, **db.env}) as adopting:
        wait_until(lambda: db.sql("SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND usename = user"))
        adopting.send_signal(signal.SIGINT)
    db.sql("SET lock_timeout = '30s'; INSERT INTO polled DEFAULT VALUES")
    assert enqueued(db) == []


def test_the_tables_owner_needs_only_the_application_profile(db):
    role = db.new_role()
    db.sql(f"CREATE SCHEMA app; GRANT ALL ON SCHEMA app TO {role}")
    db.as_superuser(f"ALTER ROLE {role} SET search_path = app")
    owner, env = db.connect(autocommit=True, user=role), {"OUTBOX_DATABASE_URL": db.postgres.url(db.name, role)}
    owner.execute(POLLED)
    db.cli("adopt", "polled", *MAPPING, env=env, expect=EXIT_DENIED)
    db.sql("SELECT outbox.grant(%s, 'application')", [role])
    assert json.loads(db.cli("adopt", "polled", *MAPPING, "--json", env=env).stdout)["done"]
    owner.execute("INSERT INTO polled DEFAULT VALUES")
    assert enqueued(db) == ["1"]
