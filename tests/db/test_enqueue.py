import json
import threading
import uuid
from datetime import datetime, timedelta, timezone

import psycopg
import pytest
from psycopg.types.json import Json, Jsonb

from support.wait import wait_until

NOW = datetime.now(timezone.utc)
NAMES = ["exchange", "routing_key", "ordering_key", "message_id", "type", "content_type", "content_encoding",
         "correlation_id", "reply_to"]


def nested(depth):
    return {"a": nested(depth - 1)} if depth else 1


def by_function(db, fields):
    return db.enqueue(**fields)


def row_of(fields):
    row = {"exchange": "", "routing_key": "q", "payload": "{}", **fields}
    if isinstance(row["payload"], bytes):
        row["payload_bytes"] = row.pop("payload")
    return {name: json.dumps(value) if isinstance(value, dict) else value for name, value in row.items()}


def by_insert(db, fields):
    row = row_of(fields)
    db.sql(f"INSERT INTO outbox.event ({', '.join(row)}) VALUES ({', '.join(['%s'] * len(row))})", list(row.values()))


def by_copy(db, fields):
    row = row_of(fields)
    with db.connection.cursor().copy(f"COPY outbox.event ({', '.join(row)}) FROM STDIN") as copy:
        copy.write_row(list(row.values()))


WAYS = pytest.mark.parametrize("way", [by_function, by_insert, by_copy])

REFUSED = [
    *(({name: "x" * 256}, f"{name} is 256 bytes; the limit is 255") for name in NAMES),
    ({"routing_key": "é" * 128}, "routing_key is 256 bytes"),
    ({"message_id": ""}, "message_id is empty"),
    ({"payload": b"x" * (16 * 2**20 + 1)}, "payload is 16777217 bytes; the limit is 16777216"),
    ({"payload": None}, "exactly one of payload and payload_bytes"),
    ({"payload": "{not json"}, "invalid input syntax for type json"),
    ({"priority": 256}, "priority is 256; the limit is 0 to 255"),
    ({"priority": -1}, "priority is -1"),
    ({"reply_to": "amq.rabbitmq.reply-to"}, "reply_to cannot be"),
    ({"deliver_at": "infinity"}, "deliver_at must be finite"),
    ({"deliver_at": NOW, "expires_at": NOW}, "expires_at must be later than deliver_at"),
    ({"headers": "[1]"}, "headers must be a JSON object"),
    ({"headers": {"k" * 256: 1}}, "a key in headers is 256 bytes; the limit is 1 to 255"),
    ({"headers": {"a": [{"é" * 128: 1}]}}, "a key in headers is 256 bytes"),
    ({"headers": {"": 1}}, "a key in headers is 0 bytes"),
    ({"headers": {"big": "x" * 200_000}}, r"headers are 200013 bytes; the limit is 65536"),
    ({"headers": {"big": "x" * 2_000_000}}, r"headers are \d+ bytes; the limit is 65536"),
    ({"headers": {"small as JSON": [0] * 8000}}, r"headers are \d+ bytes; the limit is 65536"),
    ({"headers": nested(17)}, "the limit is 16 levels"),
    ({"headers": {"n": 2**63}}, "9223372036854775808; the limit is 64 bits"),
    ({"headers": '{"n": 1e400}'}, "the limit is 64 bits"),
    ({"headers": {"CC": "other"}}, "CC in headers must be an array of strings"),
    ({"headers": {"BCC": [1]}}, "BCC in headers must be an array of strings"),
]


@WAYS
def test_what_can_never_be_sent_is_refused_with_its_field_and_limit(db, way):
    for fields, complaint in REFUSED:
        with pytest.raises(psycopg.Error, match=complaint):
            way(db, fields)
    assert db.states() == {}


@WAYS
def test_values_at_their_limits_are_accepted(db, way):
    way(db, {name: "x" * 255 for name in NAMES})
    way(db, {"priority": 255, "headers": {"k" * 255: nested(15), "min": -2**63, "CC": ["a"]}})
    way(db, {"headers": {"big": "x" * (65536 - 13)}})
    way(db, {"payload": b"x" * 16 * 2**20})
    way(db, {"payload": b"", "headers": "null"})
    assert db.states() == {"pending": 5}


def test_both_payloads_at_once_are_refused(db):
    with pytest.raises(psycopg.Error, match="exactly one"):
        db.sql("INSERT INTO outbox.event (exchange, routing_key, payload, payload_bytes) VALUES ('', 'q', '1', 'x')")


def test_payloads_and_keys_are_taken_as_drivers_bind_them(db):
    key = uuid.uuid4()
    for payload, ordering_key in [('{"a": "\\\\"}', 7), (Json({"a": "\\"}), key), (Jsonb({"a": "\\"}), "text")]:
        db.enqueue(payload=payload, ordering_key=ordering_key)
    db.sql("""SELECT outbox.enqueue('', 'q', '{"a": "\\\\"}'::varchar, ordering_key => 'literal')""")
    assert db.sql("SELECT payload, ordering_key FROM outbox.event ORDER BY id") == [
        ({"a": "\\"}, each) for each in ("7", str(key), "text", "literal")]


def test_generated_message_ids_are_time_ordered_uuids(db):
    ids = [db.enqueue() for _ in range(20)]
    assert ids == sorted(set(ids))
    parsed = uuid.UUID(ids[0])
    assert (parsed.version, parsed.variant) == (7, uuid.RFC_4122)
    assert abs((parsed.int >> 80) / 1000 - db.status(ids[0])["enqueued_at"].timestamp()) < 0.002


def test_an_explicit_null_message_id_is_generated_and_returned(db):
    ((_, message_id),) = db.sql("INSERT INTO outbox.event (exchange, routing_key, payload, message_id) "
                                "VALUES ('', 'q', '1', NULL) RETURNING id, message_id")
    assert db.status(message_id)["state"] == "pending"


@WAYS
def test_a_future_event_never_enters_the_relays_way(db, way):
    way(db, {"deliver_at": NOW + timedelta(days=1)})
    assert db.sql("SELECT (SELECT count(*) FROM outbox.event), kind FROM outbox.waiting") == [(0, "scheduled")]
    assert db.states() == {"scheduled": 1}


def test_a_repeated_idempotency_key_returns_the_first_id(db):
    first = db.enqueue(idempotency_key="k")
    assert db.enqueue(idempotency_key="k", message_id="other") == first
    assert db.enqueue(idempotency_key="k", exchange="elsewhere") != first
    assert db.states() == {"pending": 2}


def test_an_idempotency_key_with_another_payload_is_an_error(db):
    db.enqueue(payload="1", idempotency_key="k")
    with pytest.raises(psycopg.errors.UniqueViolation, match="another payload"):
        db.enqueue(payload="2", idempotency_key="k")


@pytest.mark.parametrize("key, complaint", [("", "is empty"), ("k" * 256, "idempotency_key is 256 bytes")])
def test_a_bad_idempotency_key_is_refused(db, key, complaint):
    with pytest.raises(psycopg.Error, match=complaint):
        db.enqueue(idempotency_key=key)


@pytest.mark.parametrize("ending", ["commit", "rollback"])
def test_racing_idempotent_enqueues_make_one_event(db, ending):
    first, second, ids = db.connect(), db.connect(autocommit=True), []
    first_id = db.enqueue(idempotency_key="k", on=first)
    rival = threading.Thread(target=lambda: ids.append(db.enqueue(idempotency_key="k", on=second)))
    rival.start()
    wait_until(lambda: db.one("SELECT pg_blocking_pids(%s)", [second.info.backend_pid]))
    getattr(first, ending)()
    rival.join()
    assert db.sql("SELECT message_id FROM outbox.event") == [(ids[0],)]
    assert (ids[0] == first_id) == (ending == "commit")


def test_a_transaction_that_enqueues_commits_durably(db):
    writer = db.connect()
    writer.execute("SET synchronous_commit = off")
    writer.commit()
    db.enqueue(on=writer)
    writer.execute("SET CONSTRAINTS ALL IMMEDIATE")
    assert writer.execute("SHOW synchronous_commit").fetchone() == ("local",)
    writer.commit()
    assert writer.execute("SHOW synchronous_commit").fetchone() == ("off",)


def test_enqueue_does_not_wait_for_the_locks_that_a_relay_takes(db):
    relay = db.connect()
    relay.execute("SELECT outbox.lock_lines(), outbox.arm_bell(), outbox.assert_leader(outbox.new_epoch())")
    db.sql("SET lock_timeout = '1ms'")
    db.enqueue(ordering_key="k", idempotency_key="k")
    db.enqueue(ordering_key="k", deliver_at=NOW + timedelta(days=1))
    assert db.states() == {"pending": 1, "scheduled": 1}
