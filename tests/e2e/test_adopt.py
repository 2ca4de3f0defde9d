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
BY_STATE = """CREATE TABLE polled (id bigint, state text DEFAULT 'new', topic text, key text, body text,
                                   PRIMARY KEY (id, state)) PARTITION BY LIST (state);
              CREATE TABLE fresh PARTITION OF polled FOR VALUES IN ('new');
              CREATE TABLE sent PARTITION OF polled FOR VALUES IN ('sent')"""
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


def test_names_need_no_quotes_and_clash_with_nothing(db):
    db.sql('CREATE TABLE "Out Box" ("eventType" text, "the body" text, found text, new text) PARTITION BY HASH (found)')
    db.sql('CREATE TABLE part PARTITION OF "Out Box" FOR VALUES WITH (MODULUS 1, REMAINDER 0)')
    db.cli("adopt", "Out Box", "exchange=found", "routing_key=eventType", "payload=the body")
    db.sql("INSERT INTO part VALUES (NULL, '1', 'x')")
    assert db.sql("SELECT exchange, routing_key, payload::text FROM outbox.event") == [("x", "", "1")]
    assert db.sql("SELECT * FROM outbox.adopt_findings") == []


def test_a_table_of_the_applications_in_the_schema_outbox_is_adopted_and_left_alone(db):
    db.sql(POLLED.replace("polled", "outbox.polled"))
    db.cli("adopt", "outbox.polled", *MAPPING)
    db.cli("migrate")
    db.sql("INSERT INTO outbox.polled DEFAULT VALUES")
    assert enqueued(db) == ["1"]


def test_a_row_that_moves_to_another_partition_is_not_published_again(db):
    db.sql(f"{BY_STATE}; INSERT INTO polled (id) VALUES (1)")
    db.cli("adopt", "polled", *MAPPING, "--unsent", "true", "--order-by", "id", "--then", "state = 'sent'")
    db.sql("INSERT INTO polled (id) VALUES (2), (3); INSERT INTO fresh (id) VALUES (4)")
    with db.connection.cursor().copy("COPY polled (id) FROM STDIN") as copy:
        copy.write("5\n6\n")
    assert db.one("SELECT count(*) FROM sent") == 6
    db.sql("CREATE TABLE archived PARTITION OF polled DEFAULT")
    db.sql("UPDATE polled SET state = 'archived'; INSERT INTO archived (id, state) VALUES (7, 'old')")
    assert enqueued(db) == list("1234567")

    assert "which is adopted" in db.cli("adopt", "fresh", *MAPPING, expect=EXIT_BAD_INPUT).stderr
    db.cli("adopt", "polled", "--undo")
    assert db.sql("SELECT tgname FROM pg_trigger WHERE tgrelid = 'polled'::regclass") == []


@pytest.mark.parametrize("statements", [
    "UPDATE polled SET key = 'k'; DELETE FROM polled; INSERT INTO polled (id, state) VALUES (2, 'sent')",
    "UPDATE polled SET key = key; DELETE FROM polled; INSERT INTO polled (id, state) VALUES (2, 'sent')",
    "WITH moved AS (UPDATE polled SET state = 'sent' RETURNING id) INSERT INTO polled (id) SELECT id + 1 FROM moved",
    "INSERT INTO polled (id) VALUES (1), (2) ON CONFLICT (id, state) DO UPDATE SET key = 'k'",
    "SAVEPOINT s; UPDATE polled SET state = 'sent'; ROLLBACK TO s; INSERT INTO polled (id) VALUES (2)",
])
def test_a_new_row_is_never_taken_for_a_moved_one(db, statements):
    db.sql(BY_STATE)
    db.sql("CREATE TRIGGER z_skip BEFORE UPDATE ON polled FOR EACH ROW "
           "EXECUTE FUNCTION suppress_redundant_updates_trigger()")
    db.cli("adopt", "polled", *MAPPING)
    db.sql(f"BEGIN; INSERT INTO polled (id) VALUES (1); {statements}; COMMIT")
    assert enqueued(db) == ["1", "2"]


def test_then_touches_only_the_rows_that_became_events(db):
    db.sql("CREATE EXTENSION ltree; CREATE TABLE polled (id ltree PRIMARY KEY, topic text, key text, body text)")
    db.sql("INSERT INTO polled (id, topic) VALUES ('a', 'failed'), ('b', 'q'), ('c', 'q')")
    db.cli("adopt", "polled", *MAPPING, "where=topic <> 'failed'", "--unsent", "id::text <> 'b'", "--order-by", "ctid",
           "--then", "key = 'sent' -- as the poller did")
    db.sql("INSERT INTO polled (id, topic) VALUES ('d', 'failed'), ('e', 'q')")
    assert enqueued(db) == ["c", "e"]
    assert db.sql("SELECT id FROM polled WHERE key = 'sent' ORDER BY id") == [("c",), ("e",)]


def test_the_printed_sql_has_nothing_that_migration_tools_rewrite(db):
    db.sql(BY_STATE)
    script = db.cli("adopt", "polled", *MAPPING, "headers=key", "--then", "delete", "--print").stdout
    db.sql(script)
    script += db.cli("adopt", "polled", "--undo", "--print").stdout
    assert re.findall(r"\?|\$\{|(?<![\w:]):\w", script) == []


@pytest.mark.parametrize("arguments, code, complaint", [
    (["absent", *MAPPING], EXIT_BAD_INPUT, "there is no table absent"),
    (["outbox.event", *MAPPING], EXIT_BAD_INPUT, "not a table of the application's"),
    (["polled", "routing_key=topic", "payload=body"], EXIT_USAGE, "--to EXCHANGE"),
    (["polled", "--to", "x", "payload=body"], EXIT_BAD_INPUT, "lacks routing_key"),
    (["polled", *MAPPING, "colour=key"], EXIT_BAD_INPUT, "no field 'colour'"),
    (["polled", *MAPPING, "type=kind"], EXIT_BAD_INPUT, 'type: column "kind" does not exist'),
    (["polled", *MAPPING, "exchange=topic"], EXIT_USAGE, "only one of --to and exchange"),
    (["polled", *MAPPING, "type"], EXIT_USAGE, "FIELD=COLUMN"),
    (["polled", *MAPPING], EXIT_BAD_INPUT, "--unsent"),
    (["polled", *MAPPING, "--unsent", "false", "priority=key"], EXIT_BAD_INPUT, "a number from 0 to 255"),
    (["polled", *MAPPING, "--unsent", "false", "type=body::integer"], EXIT_BAD_INPUT, "a row like the latest"),
    (["polled", *MAPPING, "--unsent", "false", "type=repeat(topic, 256)"], EXIT_BAD_INPUT, "type is 256 bytes"),
    (["outboxevent", "--preset", "debezium", "--to", "x" * 256], EXIT_BAD_INPUT, "exchange is 256 bytes"),
    (["polled", *MAPPING, "--unsent", "nothing"], EXIT_BAD_INPUT, '"nothing"'),
    (["polled", *MAPPING, "--unsent", "false", "--then", "id = DEFAULT, id = 1"], EXIT_BAD_INPUT, "multiple"),
    (["polled", *MAPPING, "--unsent", "false", "--then", "delete"], EXIT_BAD_INPUT, "public.attempt refers to"),
    (["polled", *MAPPING, "--unsent", "false", "--then", "id = NULL"], EXIT_BAD_INPUT, "Change --then"),
    (["polled", *MAPPING, "headers=spare"], EXIT_BAD_INPUT, "jsonb_build_object('name', spare)"),
    (["polled", *MAPPING, "ordering_key=key::bytea"], EXIT_BAD_INPUT, "convert_from"),
    (["polled", *MAPPING, "expires_at=key"], EXIT_BAD_INPUT, "AT TIME ZONE"),
    (["polled", *MAPPING, "payload=json_array_elements(body::json)"], EXIT_BAD_INPUT, "each=EXPRESSION"),
    (["polled", *MAPPING, "where=spare"], EXIT_BAD_INPUT, "must be a condition"),
    (["diverted", *MAPPING], EXIT_BAD_INPUT, "the rule divert"),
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
    db.sql("CREATE TABLE diverted (LIKE polled); CREATE RULE divert AS ON INSERT TO diverted DO INSTEAD NOTHING")
    db.sql("CREATE TABLE attempt (id bigint REFERENCES polled)")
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


def test_adopt_says_how_much_it_took_over_and_that_adopting_again_takes_nothing(db):
    db.sql(POLLED)
    db.sql("INSERT INTO polled (sent_at) VALUES (now()), (NULL), (NULL)")
    adopt = ["adopt", "polled", *MAPPING, "--unsent"]
    assert "Took over 2 events" in db.cli(*adopt, "sent_at IS NULL", "--then", "spare = 1").stdout
    assert "no rows were taken over" in db.cli(*adopt, "true").stdout
    assert db.cli_json(*adopt, "true")["taken_over"] is None
    db.cli("adopt", "polled", "--undo")
    assert db.cli_json(*adopt, "false")["taken_over"] == 0
    assert enqueued(db) == ["2", "3"]
