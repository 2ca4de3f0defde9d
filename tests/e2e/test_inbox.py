import select
import struct
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timezone
from decimal import Decimal

import pika
import psycopg
import pytest

from support.client import RawProperties
from support.stack import Stack
from support.wait import wait_until

INBOX = {"inbox_queues": "q"}


def publish(stack, *messages, queue="q"):
    with stack.broker.channel() as channel:
        channel.confirm_delivery()
        for body, properties in messages:
            channel.basic_publish("", queue, body, properties)


def stored(stack, count):
    wait_until(lambda: stack.one("SELECT count(*) FROM inbox.message") >= count)
    return stack.rows("SELECT * FROM inbox.message ORDER BY id")


def take(stack, count=100, lease="1h"):
    return stack.rows("SELECT * FROM inbox.take('q', %s, %s)", [count, lease])


def complete(stack, message):
    stack.sql("SELECT inbox.complete(%s, %s)", [message["id"], message["attempt"]])


def fail(stack, message, fatal=False):
    return stack.one("SELECT inbox.fail(%s, %s, 'no such customer', %s)", [message["id"], message["attempt"], fatal])


def ids(messages):
    return [message["message_id"] for message in messages]


def test_a_message_is_stored_with_all_its_properties(stack):
    stack.relay(**INBOX)
    texts = {"content_type": "a/b", "content_encoding": "gzip", "correlation_id": "c", "reply_to": "r",
             "message_id": "é",
             "expiration": "600000", "type": "t", "user_id": "guest", "app_id": "app", "priority": 3,
             "delivery_mode": 2}
    headers = {"n": -1, "d": Decimal("1.25"), "at": datetime(2020, 1, 1), "list": [True, None], "x-ordering-key": "k"}
    publish(stack, (b"\0\xff" * 200_000, pika.BasicProperties(**texts, headers=headers, timestamp=86400)))
    (row,) = stored(stack, 1)
    assert {name: row[name] for name in texts} == texts
    assert (row["queue"], row["routing_key"], row["ordering_key"], row["payload"], row["sent_at"]) == (
        "q", "q", "k", b"\0\xff" * 200_000, datetime(1970, 1, 2, tzinfo=timezone.utc))
    assert row["headers"].items() >= {**headers, "d": 1.25, "at": 1577836800}.items()


def test_duplicates_collapse_per_queue_and_messages_without_an_id_do_not(stack):
    stack.broker.queue("other")
    same, nameless = (b"1", pika.BasicProperties(message_id="same")), (b"", pika.BasicProperties())
    publish(stack, same, same, nameless, nameless)
    stack.relay(inbox_queues="q,other")
    for message in wait_until(lambda: len(stored(stack, 3)) and take(stack)):
        complete(stack, message)
    publish(stack, same, nameless)
    publish(stack, same, queue="other")
    assert sorted((row["queue"], row["message_id"] or "") for row in stored(stack, 5)) == [
        ("other", "same"), ("q", ""), ("q", ""), ("q", ""), ("q", "same")]


@pytest.mark.parametrize("options", ["", "TEMPLATE template0 ENCODING 'LATIN1' LOCALE 'C'"])
def test_anything_that_a_publisher_can_send_is_kept_whole(postgres, rabbitmq, options):
    deep = b""
    for _ in range(15_000):
        deep = b"\1aF" + struct.pack(">I", len(deep)) + deep
    tables = [deep, b"\0t\1", b"\2\xff\0S\0\0\0\2\0\xfe", b"\1ad" + struct.pack(">d", 1e308), b"\1aT" + b"\xff" * 8,
              b"\x0ex-ordering-keyS" + struct.pack(">I", 120_000) + "€".encode() * 40_000]
    messages = [(b"x", RawProperties(table)) for table in tables]
    messages += [(b"x", pika.BasicProperties(message_id=raw, timestamp=2**63 + 1)) for raw in (b"\0", b"\xff", "€")]
    with Stack(postgres, rabbitmq, options) as stack:
        stack.broker.queue("odd", kind="classic")
        publish(stack, *messages, queue="odd")
        relay = stack.relay(inbox_queues="odd", broker_url=stack.broker.url + "?frame_max=8192")
        rows = stored(stack, len(messages))
        assert [row["properties"] for row in rows] == [b"".join(properties.encode()) for _, properties in messages]
        relay.stop()
        assert stack.broker.depth("odd") == 0 and len(relay.logged("consuming")) == 1


def test_a_queue_that_is_missing_or_deleted_is_taken_up_when_it_appears(stack):
    relay = stack.relay(inbox_queues="late")
    for count in (1, 2):
        relay.wait_for("cannot_consume", count)
        stack.broker.queue("late")
        stack.enqueue("late")
        stored(stack, count)
        with stack.broker.channel() as channel:
            channel.queue_delete("late")


def test_many_workers_complete_each_message_once_and_each_key_in_order(stack):
    stack.sql("CREATE TABLE done (n bigserial, message_id text UNIQUE, key text)")
    sent = stack.load(1500, key="CASE WHEN mod(n, 3) > 0 THEN mod(n, 7) END")
    stack.relay(**INBOX)

    def work(connection):
        while connection.execute("SELECT count(*) < 1500 FROM done").fetchone()[0]:
            for id, attempt, message_id, key in connection.execute(
                    "SELECT id, attempt, message_id, ordering_key FROM inbox.take('q', 5)").fetchall():
                with connection.transaction():
                    connection.execute("SELECT inbox.complete(%s, %s)", [id, attempt])
                    connection.execute("INSERT INTO done (message_id, key) VALUES (%s, %s)", [message_id, key])

    with ThreadPoolExecutor() as pool:
        list(pool.map(work, [stack.connect(autocommit=True) for _ in range(4)]))
    for (order,) in stack.sql("SELECT array_agg(message_id ORDER BY n) FROM done WHERE key IS NOT NULL GROUP BY key"):
        assert order == sorted(order, key=sent.index)
    assert stack.sql("SELECT * FROM inbox.backlog") == []


def test_a_failure_backs_off_then_blocks_its_key_in_review_until_retried(stack):
    first, second, other = stack.load(3, key="CASE WHEN n < 3 THEN 'k' END")
    stack.relay(**INBOX, retry_delays="300ms")
    stored(stack, 3)
    taken = take(stack)
    assert sorted(ids(taken)) == [first, other]
    assert fail(stack, next(message for message in taken if message["message_id"] == first)) == "retrying"
    failed_at = stack.one("SELECT (failures -> 0 ->> 'at')::timestamptz FROM inbox.pending WHERE state = 'retrying'")
    (again,) = wait_until(lambda: take(stack))
    assert (stack.one("SELECT clock_timestamp()") - failed_at).total_seconds() >= 0.3
    assert fail(stack, again) == "review" and take(stack) == []

    (row,) = stack.cli_json("review", "list", "--source", "inbox")
    assert (row["message_id"], row["attempts"], row["cause"], row["last_error"]) == (
        first, 2, "failed", "no such customer")
    stack.wait_for_state(stack.enqueue("q", ordering_key="k"), "published")  # the outbox's own key is not blocked
    stack.cli("review", "edit", row["id"], "--set-payload", '"mended"')
    stack.cli("review", "retry", row["id"])
    (mended,) = take(stack)
    assert (mended["message_id"], mended["payload"]) == (first, b'"mended"')
    assert fail(stack, mended) == "retrying"  # its attempts have begun afresh
    complete(stack, wait_until(lambda: take(stack))[0])
    assert ids(take(stack)) == [second]


def test_a_fatal_failure_goes_to_review_at_once_and_can_be_discarded_and_restored(stack):
    first, second = stack.load(2, key="'k'")
    stack.relay(**INBOX)
    stored(stack, 2)
    assert fail(stack, take(stack)[0], fatal=True) == "review"
    stack.cli("review", "discard", "--cause", "fatal", "-y")
    (message,) = take(stack)
    assert message["message_id"] == second
    complete(stack, message)
    stack.cli("review", "restore", "--source", "inbox", "-y")
    stack.cli("review", "retry", "--source", "inbox", "-y")
    assert ids(take(stack)) == [first]


def test_a_message_that_keeps_crashing_its_worker_reaches_review_and_its_neighbours_do_not(stack):
    sent = stack.load(5)
    stack.relay(**INBOX)
    stored(stack, 5)

    def work_until_the_crash():
        batch = take(stack, lease="50 ms")
        if sent[2] not in ids(batch):
            for message in batch:
                complete(stack, message)
        return stack.sql("SELECT state FROM inbox.pending") == [("review",)]

    wait_until(work_until_the_crash)
    assert stack.sql("SELECT message_id, cause FROM outbox.review") == [(sent[2], "crashed")]


def test_a_worker_that_lost_its_lease_cannot_commit(stack):
    stack.enqueue()
    stack.relay(**INBOX)
    (slow,) = wait_until(lambda: take(stack, lease="1 ms"))
    (quick,) = wait_until(lambda: take(stack))
    with pytest.raises(psycopg.Error, match="no longer leased"):
        complete(stack, slow)
    assert fail(stack, slow) == "lost"
    complete(stack, quick)


def test_an_idle_worker_with_only_its_profile_is_woken(stack):
    relay_role, worker_role = stack.new_role(), stack.new_role()
    stack.sql("SELECT outbox.grant(%s, 'relay'), outbox.grant(%s, 'consumer')", [relay_role, worker_role])
    worker, heard = stack.connect(autocommit=True, user=worker_role), []
    worker.add_notify_handler(lambda notification: heard.append(notification.payload))
    worker.execute("LISTEN inbox")
    relay = stack.relay(**INBOX, database_url=stack.postgres.url(stack.name, relay_role))
    stack.enqueue()
    assert select.select([worker], [], [], 30)[0]
    assert worker.execute("SELECT inbox.complete(id, attempt), inbox.first_time('c', message_id) "
                          "FROM inbox.take('q')").rowcount == 1
    assert heard == ["q"] and "permission denied" not in relay.log()


def test_records_outlast_the_replay_horizon_and_are_then_pruned(stack):
    stack.load(3)
    relay = stack.relay(**INBOX)
    stored(stack, 3)
    for message in take(stack, 2):
        complete(stack, message)
    relay.stop()
    stack.sql("SELECT inbox.first_time('c', n::text), inbox.is_newer('c', n, 1), "
              "inbox.begin_effect('c', n::text, '1 ms') FROM generate_series(1, 2) n")
    for table, column, young in [("message", "received_at", "id = 2"), ("seen", "at", "message_id = '2'"),
                                 ("token", "at", "message_id = '2'"), ("version", "at", "entity = '2'")]:
        stack.sql(f"UPDATE inbox.{table} SET {column} = now() - CASE WHEN {young} THEN interval '170h' ELSE '9d' END")
    stack.relay(inbox_keep="1s")
    kept = """SELECT ARRAY(SELECT id FROM inbox.message ORDER BY id), ARRAY(SELECT message_id FROM inbox.seen),
                     ARRAY(SELECT message_id FROM inbox.token), ARRAY(SELECT entity FROM inbox.version)"""
    wait_until(lambda: stack.sql(kept) == [([2, 3], ["2"], ["2"], ["2"])])


def test_erase_reaches_the_inbox(stack):
    message_id = stack.enqueue(payload='"a secret"', headers={"a secret": 1})
    stack.relay(**INBOX)
    fail(stack, wait_until(lambda: take(stack))[0], fatal=True)
    stack.wait_for_states(published=1, review=1)
    stack.sql("SELECT outbox.erase(ARRAY[%s])", [message_id])
    assert stack.sql("SELECT payload, headers, properties FROM inbox.message") == [(None, None, None)]
    assert stack.sql("SELECT id FROM inbox.pending UNION SELECT id FROM outbox.review") == []


def test_erase_finds_a_message_without_an_id_by_its_name_in_review(stack):
    publish(stack, (b"a secret", pika.BasicProperties()))
    stack.relay(**INBOX)
    fail(stack, wait_until(lambda: take(stack))[0], fatal=True)
    stack.sql("SELECT outbox.erase(ARRAY(SELECT message_id FROM outbox.review))")
    assert stack.sql("SELECT payload, (SELECT count(*) FROM inbox.pending) FROM inbox.message") == [(None, 0)]


def test_an_operator_finds_a_failed_message_by_its_own_key_and_sees_what_it_blocks(stack):
    def blocked_keys_level():
        return stack.one("SELECT level FROM outbox.health WHERE health.check = 'blocked_keys'")

    publish(stack, *[(b'{"n": %d}' % n, pika.BasicProperties(
        message_id=f"m{n}", content_type="application/json", headers={"x-ordering-key": "60"})) for n in (1, 2)])
    stack.relay(**INBOX)
    stored(stack, 2)
    fail(stack, take(stack)[0], fatal=True)

    (row,) = stack.cli_json("review", "list", "--ordering-key", "60")
    assert (row["message_id"], row["ordering_key"], row["source"]) == ("m1", "60", "inbox")
    assert stack.sql("SELECT ordering_key, blocked_events, id, state FROM outbox.blocked_keys") == [
        ("60", 1, row["id"], "review")]
    assert blocked_keys_level() == "critical"
    shown = stack.cli("review", "show", row["id"]).stdout
    assert "no such customer" in shown and "m2" in shown
    assert '"m1"' in stack.cli("review", "export", "--ordering-key", "60").stdout

    stack.cli("review", "edit", row["id"], "--set-payload", "{}")
    stack.sql("SELECT outbox.erase('{m1}')")
    assert "no such customer" not in stack.cli("review", "show", row["id"]).stdout
    assert blocked_keys_level() == "ok"
    assert ids(take(stack)) == ["m2"] and stack.sql("TABLE outbox.original") == []


def test_the_relay_removes_completed_payloads_and_still_drops_their_duplicates(stack):
    first, second, third = [(b"x", pika.BasicProperties(message_id=name)) for name in "abc"]
    publish(stack, first, second)
    relay = stack.relay(**INBOX)
    stored(stack, 2)
    complete(stack, take(stack, 1)[0])
    relay.stop()
    stack.sql("UPDATE inbox.message SET received_at = now() - interval '2h'")
    stack.relay(**INBOX, inbox_keep_payloads="1h")
    wait_until(lambda: stack.one("SELECT payload IS NULL FROM inbox.message WHERE message_id = 'a'"))
    publish(stack, first, third)
    assert [(row["message_id"], row["payload"]) for row in stored(stack, 3)] == [("a", None), ("b", b"x"), ("c", b"x")]


def test_an_operator_sees_the_queue_and_reads_and_edits_json_as_text(stack, tmp_path):
    bodies = ['{"é": 1, "n": 123456789012345678901}'.encode(), b"plain\n", b"\0\1", b""]
    publish(stack, *((body, pika.BasicProperties(message_id=f"m{n}")) for n, body in enumerate(bodies)))
    stack.relay(**INBOX)
    stored(stack, 4)
    assert "inbox.message" in stack.cli("review", "show", "m0", expect=65).stderr
    for message in take(stack):
        fail(stack, message, fatal=True)
    for n, shown in enumerate([f"Payload\n  {bodies[0].decode()}\n", "Payload\n  plain\n", "base64\n  AAE=\n", ""]):
        output = stack.cli("review", "show", f"m{n}").stdout
        assert shown in output and "Inbox queue       q\n" in output

    def edit(name, script, **options):
        return stack.cli("review", "edit", name, env={"EDITOR": f"sed -i '{script}'", "TMPDIR": str(tmp_path)},
                         **options)

    assert "no longer valid JSON" in edit("m0", "s/: 1,/: ,/", expect=65).stderr
    edit("m0", "s/: 1,/: 2,/")
    edit("m1", "s/cGxhaW4K/b3RoZXIK/")
    assert [row["payload"] for row in stored(stack, 4)[:2]] == [bodies[0].replace(b": 1,", b": 2,"), b"other\n"]
