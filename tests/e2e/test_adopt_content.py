"""An adopted table's event has the row's real content, whatever the column's type and the framework."""
import json
import re
import shlex

import pytest

from support.program import ROOT

EXIT_BAD_INPUT = 65
TYPES = """CREATE EXTENSION citext; CREATE EXTENSION hstore; CREATE EXTENSION lo; CREATE TYPE mood AS ENUM ('glad');
           CREATE TYPE pair AS (a integer, b text); CREATE DOMAIN document AS citext NOT NULL;
           CREATE DOMAIN blob AS bytea"""
ID = "00000000-0000-4000-8000-000000000001"


def adopt(db, *mapping, table="t", **options):
    return db.cli("adopt", table, "--to", "x", "routing_key='k'", "payload=body", "--unsent", "true", *mapping,
                  **options)


def payloads(db):
    """JSON as text, and anything else as bytes."""
    return [text or data for text, data in db.sql("SELECT payload::text, payload_bytes FROM outbox.event ORDER BY id")]


def test_a_payload_of_any_type_is_sent_as_its_content_whether_taken_over_or_inserted(db):
    cases = [
        ("text", '{"a":  "\\\\é"}', '{"a":  "\\\\é"}'), ("varchar", "<a>é</a>", "<a>é</a>".encode()),
        ("text", None, "null"), ("text", "", b""), ("text", "[" * 100_000, b"[" * 100_000), ("char(9)", "ab", b"ab"),
        ("json", '{"b":1, "a":"\\u0000"}', '{"b":1, "a":"\\u0000"}'), ("jsonb", '"text"', '"text"'),
        ("bytea", b"\0\xff", b"\0\xff"), ("bytea", None, b""), ("blob", b"\0", b"\0"),
        ("citext", '{"A": 1}', '{"A": 1}'), ("document", "Plain", b"Plain"), ("xml", "<a/>", b"<a/>"),
        ("mood", "glad", b"glad"), ("mood", None, "null"), ("uuid", ID, ID.encode()), ("int4range", "[1,2)", b"[1,2)"),
        ("date", "2030-01-02", b"2030-01-02"), ("numeric", "1.50", "1.50"), ("boolean", "t", "true"),
        ("text[]", "{a,b}", '["a","b"]'), ("hstore", "a=>1", '{"a": "1"}'), ("pair", "(1,x)", '{"a":1,"b":"x"}')]
    db.sql(TYPES)
    for n, (kind, value, _) in enumerate(cases):
        db.sql(f"CREATE TABLE t{n} (body {kind})")
        db.sql(f"INSERT INTO t{n} VALUES (%s)", [value])
        adopt(db, table=f"t{n}")
        db.sql(f"INSERT INTO t{n} VALUES (%s)", [value])
    assert payloads(db) == [sent for _, _, sent in cases for _ in range(2)]


def test_the_payload_follows_a_change_of_its_type(db):
    db.sql("CREATE TABLE t (body text)")
    adopt(db)
    for kind in ("text", "bytea", "jsonb", "varchar"):
        db.sql(f"ALTER TABLE t ALTER body TYPE {kind} USING NULL")
        db.sql("INSERT INTO t SELECT '[1]' FROM generate_series(1, 7)")  # enough for the session to keep its plan
    assert payloads(db) == [sent for sent in ("[1]", b"[1]", "[1]", "[1]") for _ in range(7)]


@pytest.mark.parametrize("kind, value, hinted", [
    ("oid", "lo_from_bytea(0, '[17]')", "convert_from(lo_get(body), 'UTF8')"),
    ("lo", "lo_from_bytea(0, '[17]')", "convert_from(lo_get(body), 'UTF8')"),
    ("text", "lo_from_bytea(0, '[17]')", "convert_from(lo_get(body::oid), 'UTF8')"),
    ("jsonb", "to_jsonb('[17]'::text)", "body::json #>> '{}'"),
    ("text", "to_jsonb('[17]'::text)", "body::json #>> '{}'"),
])
def test_a_column_that_only_stands_for_its_content_is_refused_with_a_hint_that_works(db, kind, value, hinted):
    db.sql(f"{TYPES}; CREATE TABLE t (body {kind}); INSERT INTO t VALUES ({value})")
    assert hinted in adopt(db, expect=EXIT_BAD_INPUT).stderr
    adopt(db, f"payload={hinted}")
    db.sql(f"INSERT INTO t VALUES ({value})")
    assert payloads(db) == ["[17]", "[17]"]


def test_no_value_of_a_headers_column_fails_the_insert(db):
    cases = [
        *(("text", none, None) for none in (None, "", "[]", "null", '"[]"')), ("json", "[]", None),
        ("jsonb", "[]", None), ("text", '{"a": 1}', {"a": 1}), ("jsonb", json.dumps('{"a": 1}'), {"a": 1}),
        ("hstore", "a=>1", {"a": "1"}), ("text", "a=1\nb=2", {"x-headers": "a=1\nb=2"}),
        ("jsonb", '["a"]', {"x-headers": '["a"]'}), ("json", '{"a":"\\u0000"}', {"x-headers": '{"a":"\\u0000"}'})]
    db.sql(TYPES)
    for kind in {kind for kind, _, _ in cases}:
        db.sql(f"CREATE TABLE of_{kind} (meta {kind}, body text)")
        adopt(db, "headers=meta", table=f"of_{kind}")
    for kind, value, _ in cases:
        db.sql(f"INSERT INTO of_{kind} VALUES (%s)", [value])
    assert db.sql("SELECT headers FROM outbox.event ORDER BY id") == [(sent,) for _, _, sent in cases]


def test_other_fields_get_the_content_too(db):
    db.sql(f"{TYPES}; CREATE TABLE t (body jsonb, kind mood, id text, due timestamptz)")
    adopt(db, "ordering_key=body -> 'order'", "type=kind", "message_id=id", "deliver_at=due", "expires_at=due",
          "--order-by", "due")
    db.sql("""INSERT INTO t VALUES ('{"order": "a"}', 'glad', '', '-infinity')""")
    assert db.sql("SELECT ordering_key, type, length(message_id), deliver_at, expires_at FROM outbox.event") == [
        ("a", "glad", 36, None, None)]


def test_the_latest_rows_are_tried_and_leave_nothing_behind(db):
    db.sql("CREATE TABLE t (id serial PRIMARY KEY, body text); INSERT INTO t (body) VALUES ('of an old format')")
    db.sql("INSERT INTO t (body) SELECT '[]' FROM generate_series(1, 100)")
    adopt(db, "payload=body::json", "--print")
    assert payloads(db) == []


# For each: its table, an insert as the framework makes it, and the exchange, routing key, body and headers it gives.
FRAMEWORKS = {
    "outboxevent": (
        """CREATE TABLE outboxevent (id uuid PRIMARY KEY, aggregatetype varchar(255), aggregateid varchar(255),
           type varchar(255), timestamp timestamp, payload varchar(8000), tracingspancontext varchar(256))""",
        f"INSERT INTO outboxevent VALUES ('{ID}', 'Order', '17', 'Paid', now(), '[1]', NULL)",
        [("events", "outbox.event.Order", "[1]", {"id": ID, "aggregateid": "17"})]),
    "cap.published": (
        """CREATE SCHEMA cap; CREATE TABLE cap.published ("Id" bigint PRIMARY KEY, "Version" varchar(20),
           "Name" varchar(200), "Content" text, "Retries" int, "Added" timestamp, "ExpiresAt" timestamp,
           "StatusName" varchar(50))""",
        """INSERT INTO cap.published VALUES (7, 'v1', 'paid',
           '{"Headers":{"cap-callback-name":null,"cap-msg-id":"7"},"Value":{"N":1}}', 0, now(), NULL, 'Scheduled')""",
        [("cap.default.router", "paid", '{"N":1}', {"cap-callback-name": None, "cap-msg-id": "7"})]),
    "published": (
        """CREATE TABLE published (id uuid PRIMARY KEY, version varchar(100), destination varchar(255), body jsonb,
           added timestamptz, expires_at timestamptz, retry integer, status integer, headers jsonb)""",
        f"INSERT INTO published VALUES ('{ID}', 'v1', '/exchange/orders/paid', '[1]', now(), now(), 0, 1, '{{}}')",
        [("orders", "paid", "[1]", {})]),
    "eventuate.message": (
        """CREATE SCHEMA eventuate; CREATE TABLE eventuate.message (id varchar(1000) PRIMARY KEY, destination text,
           headers text, payload text, published smallint DEFAULT 0, message_partition smallint,
           creation_time bigint)""",
        """INSERT INTO eventuate.message VALUES ('1-2', 'Order', '{"PARTITION_ID":"17"}', '[1]')""",
        [("events", "Order", "[1]", {"PARTITION_ID": "17"})]),
    "txno_outbox": (
        """CREATE TABLE txno_outbox (id varchar(36) PRIMARY KEY, invocation text, nextattempttime timestamp(6),
           attempts int, blocked boolean, version int, uniquerequestid varchar(250), processed boolean,
           lastattempttime timestamp(6), topic varchar(250) DEFAULT '*', seq bigint)""",
        """INSERT INTO txno_outbox VALUES ('a', '{"c":"Mail","m":"send"}')""",
        [("calls", "send", '{"c":"Mail","m":"send"}', None)]),
    "OutboxMessage": (
        """CREATE TABLE "OutboxMessage" ("SequenceNumber" bigint GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY,
           "EnqueueTime" timestamptz, "SentTime" timestamptz, "Headers" text, "Properties" text, "OutboxId" uuid,
           "MessageId" uuid, "ContentType" varchar(256), "MessageType" text, "Body" text, "CorrelationId" uuid,
           "DestinationAddress" varchar(256), "ExpirationTime" timestamptz)""",
        f"""INSERT INTO "OutboxMessage" ("MessageId", "ContentType", "Body", "DestinationAddress")
            VALUES ('{ID}', 'application/vnd.masstransit+json', '[1]', 'rabbitmq://mq/Shop:Paid?bind=true')""",
        [("Shop:Paid", "", "[1]", None)]),
    "Sales_OutboxData": (
        """CREATE TABLE "Sales_OutboxData" ("MessageId" varchar(200) PRIMARY KEY, "Dispatched" boolean DEFAULT false,
           "DispatchedAt" timestamp, "PersistenceVersion" varchar(23), "Operations" jsonb NOT NULL)""",
        """INSERT INTO "Sales_OutboxData" ("MessageId", "Operations") VALUES ('quiet', '[]'), ('busy', '[
           {"MessageId": "b", "Options": {"Destination": "Billing"}, "Body": "WzFd", "Headers": {"n": "1"}},
           {"MessageId": "a", "Options": {}, "Body": "WzJd", "Headers": {"n": "2"}}]')""",
        [("Billing", "", b"[1]", {"n": "1"}), ("events", "", b"[2]", {"n": "2"})]),
    "outbox_items": (
        """CREATE TABLE outbox_items (id bigserial PRIMARY KEY, uuid uuid, event_key bigint, bucket bigint,
           options json, payload bytea, status integer DEFAULT 0, errors_count integer DEFAULT 0)""",
        f"""INSERT INTO outbox_items VALUES (1, '{ID}', 17, 0, '{{"headers": {{"a": "b"}}}}', '\\x0801')""",
        [("events", "orders", b"\x08\x01", {"a": "b"})]),
    "event_publication": (
        """CREATE TABLE event_publication (id uuid PRIMARY KEY, listener_id text, event_type text,
           serialized_event text, publication_date timestamptz, completion_date timestamptz)""",
        """INSERT INTO event_publication SELECT gen_random_uuid(), unnest('{Stock.on, EventExternalizer.run}'::text[]),
           'shop.Paid', '[1]'""",
        [("events", "shop.Paid", "[1]", None)]),
    "messenger_messages": (
        """CREATE TABLE messenger_messages (id bigserial PRIMARY KEY, body text, headers text, queue_name varchar(190),
           created_at timestamp(0), available_at timestamp(0), delivered_at timestamp(0))""",
        """INSERT INTO messenger_messages (body, headers, queue_name, created_at, available_at)
           SELECT 'O:4:Paid', '[]', unnest('{default, failed}'::text[]), now(), now()""",
        [("messages", "default", b"O:4:Paid", None)]),
    "watermill_orders": (
        """CREATE TABLE watermill_orders ("offset" bigserial, uuid varchar(36), created_at timestamp, payload json,
           metadata json, transaction_id xid8, PRIMARY KEY (transaction_id, "offset"))""",
        """INSERT INTO watermill_orders VALUES (DEFAULT, 'a', now(), '[1]', '{"a": "b"}', pg_current_xact_id())""",
        [("orders", "", "[1]", {"a": "b"})]),
    "wolverine_outgoing_envelopes": (
        """CREATE TABLE wolverine_outgoing_envelopes (id uuid PRIMARY KEY, owner_id integer, destination varchar,
           deliver_by timestamptz, body bytea, attempts integer DEFAULT 0, message_type varchar)""",
        f"""INSERT INTO wolverine_outgoing_envelopes
            VALUES ('{ID}', 1, 'rabbitmq://exchange/orders', NULL, '\\x00ff', 0, 'Paid')""",
        [("orders", "", b"\0\xff", None)]),
}


@pytest.mark.parametrize("table", FRAMEWORKS)
def test_a_frameworks_table_is_adopted_as_the_manual_says(db, table):
    create, insert, events = FRAMEWORKS[table]
    manual = (ROOT / "docs" / "adopting.md").read_text().replace("\\\n", "")
    (command,) = re.findall(rf"^outbox-relay (adopt {table} .*)", manual, re.M)
    db.sql(f"{create}; {insert}")
    db.cli(*shlex.split(command), "--unsent", "true", "--order-by", "ctid", "--then", "delete")
    db.sql(insert)
    rows = db.sql("SELECT exchange, routing_key, headers FROM outbox.event ORDER BY id")
    assert [(*row[:2], body, row[2]) for row, body in zip(rows, payloads(db))] == events * 2
    assert db.sql("SELECT * FROM outbox.adopt_findings") == []


def test_a_laravel_table_with_a_ulid_an_enum_check_and_no_headers(db):
    db.sql("""CREATE TABLE t (id char(26) PRIMARY KEY, body json, headers json, updated_at timestamp(0),
              status varchar(255) DEFAULT 'pending' CHECK (status IN ('pending', 'sent')))""")
    adopt(db, "message_id=id", "headers=headers", "--then", "status = 'sent', updated_at = now()")
    db.sql("INSERT INTO t VALUES ('01ARZ3NDEKTSV4RRFFQ69G5FAV', '[1]', '[]')")
    assert db.sql("SELECT message_id, e.headers, status FROM outbox.event e, t") == [
        ("01ARZ3NDEKTSV4RRFFQ69G5FAV", None, "sent")]


def test_a_generated_column_is_sent_if_it_is_stored_and_refused_if_no_trigger_can_read_it(db):
    db.sql("CREATE TABLE t (n integer, body integer GENERATED ALWAYS AS (n + 1) STORED) PARTITION BY LIST (n)")
    db.sql("CREATE TABLE part PARTITION OF t DEFAULT")
    adopt(db)
    db.sql("INSERT INTO t VALUES (1); UPDATE t SET n = 2; INSERT INTO t VALUES (3)")
    assert payloads(db) == ["2", "4"]
    if db.connection.info.server_version >= 180000:
        db.sql("ALTER TABLE t ADD twice integer GENERATED ALWAYS AS (n * 2) VIRTUAL")
        assert "virtual column twice" in adopt(db, "priority=twice", expect=EXIT_BAD_INPUT).stderr
