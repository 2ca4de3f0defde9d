import json
import struct
from datetime import datetime, timedelta
from decimal import Decimal

import pika
import pytest

from support.client import RawProperties
from support.stack import Database
from support.wait import wait_until


def topology(options=""):
    return f"""topology = {{ exchanges = ( {{ name = "orders"; }} );
        queues = ( {{ name = "work"; {options} }}, {{ name = "q"; type = "existing"; }} );
        bindings = ( {{ exchange = "orders"; queue = "work"; }}, {{ exchange = "orders"; queue = "q"; }} ); }};"""


def start(stack, options="", **settings):
    relay = stack.relay(topology(options),
                        **{"retry_delays": "50ms,50ms", "dead_letters_queues": "work.dead", **settings})
    relay.wait_for("broker_connected")
    relay.wait_for("consuming")
    return relay


@pytest.fixture
def other(postgres):
    """A second database, for the same vhost."""
    with Database(postgres) as database:
        database.cli("migrate")
        yield database


def publish(stack, queue, properties, body=b"kept"):
    with stack.broker.channel() as channel:
        channel.basic_publish("", queue, body, properties)


def reject(stack):
    with stack.broker.channel() as channel:
        method, properties, _ = wait_until(lambda: (got := channel.basic_get("work"))[0] and got)
        channel.basic_reject(method.delivery_tag, requeue=False)
    return properties


def reviewed(stack):
    (row,) = wait_until(lambda: stack.rows("SELECT * FROM outbox.review"))
    return row


def test_a_rejected_message_returns_to_its_own_queue_alone_and_is_processed_once(stack):
    start(stack)
    message_id = stack.enqueue("order.paid", exchange="orders", headers={"CC": ["q"], "BCC": ["q"]})
    worker = stack.connect()
    assert worker.execute("SELECT inbox.first_time('c', %s)", [reject(stack).message_id]).fetchone()[0]
    worker.rollback()

    (again,) = stack.broker.take("work", 1)
    assert worker.execute("SELECT inbox.first_time('c', %s)", [again.id]).fetchone()[0]
    assert (again.id, again.body) == (message_id, b"{}")
    assert again.properties.headers.items() >= {"x-original-exchange": "orders", "x-original-routing-key": "order.paid",
                                                "x-outbox-redrives": 1}.items()
    stack.wait_for_states(published=2)
    assert stack.received_ids() == [message_id]


def test_a_message_that_keeps_dying_reaches_review_and_a_retry_starts_afresh(stack):
    start(stack)
    stack.enqueue("order.paid", exchange="orders")
    for _ in range(2):
        for _ in range(3):
            reject(stack)
        row = reviewed(stack)
        assert (row["source"], row["cause"], row["routing_key"], row["headers"]["x-original-routing-key"]) == (
            "dead_letter", "rejected", "work", "order.paid")
        stack.cli("review", "retry", "--source", "dead_letter", "--yes")


def test_another_publishers_message_keeps_its_properties_and_their_types(stack):
    start(stack)
    headers = {"at": datetime(2020, 1, 1), "price": Decimal("1.25"), "raw": b"\xff\0"}
    with stack.broker.channel() as channel:
        channel.basic_publish("", "work", b"\0",
                              pika.BasicProperties(app_id="app", timestamp=7, user_id="guest", headers=headers))
    reject(stack)
    (again,) = stack.broker.take("work", 1)
    assert (again.body, again.properties.app_id, again.properties.timestamp, again.properties.content_type) == (
        b"\0", "app", 7, None)
    assert again.properties.headers.items() >= headers.items()


def test_a_message_that_outlived_the_queues_ttl_is_re_driven(stack):
    start(stack, 'ttl = "50ms";')
    stack.enqueue("work")
    row = reviewed(stack)
    assert (row["cause"], row["attempts"]) == ("expired", 3)


@pytest.mark.parametrize("publisher", ["relay", "other"])
def test_a_message_whose_own_life_is_over_is_recorded_as_expired(stack, publisher):
    start(stack)
    if publisher == "relay":
        stack.enqueue("work", expires_at=stack.one("SELECT now()") + timedelta(seconds=2))
    else:
        with stack.broker.channel() as channel:
            channel.basic_publish("", "work", b"", pika.BasicProperties(expiration="50"))
    cause = "SELECT failures -> 0 ->> 'cause' FROM outbox.history WHERE outcome = 'expired'"
    wait_until(lambda: stack.one(cause) == "expired")
    assert stack.sql("SELECT * FROM outbox.backlog") == [] and stack.broker.depth("work") == 0


def test_a_message_pushed_out_of_someone_elses_full_queue_is_re_driven(stack):
    stack.broker.queue("legacy.dead")
    stack.broker.queue("legacy", kind="classic", arguments={
        "x-max-length": 1, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "legacy.dead"})
    stack.relay(dead_letters_queues="legacy.dead", retry_delays="1s")
    first, second = stack.load(2, "'legacy'", key="'k'")
    wait_until(lambda: stack.sql("SELECT message_id, cause FROM outbox.attempt") == [(first, "maxlen")])
    assert stack.received_ids(1, "legacy") + stack.received_ids(1, "legacy") == [second, first]


def test_a_message_past_the_delivery_limit_is_re_driven(stack):
    start(stack, "delivery_limit = 1;", retry_delays="1h")
    message_id = stack.enqueue("work")

    def crash_on_it():
        with stack.broker.channel() as channel:
            channel.basic_get("work")
        return stack.sql("SELECT message_id, cause FROM outbox.attempt")

    assert wait_until(crash_on_it) == [(message_id, "delivery_limit")]


@pytest.mark.parametrize("death", [None, "text", [], [1], [{"queue": 1, "reason": "rejected"}], [{"queue": "work"}],
                                   [{"queue": "x" * 300, "reason": "rejected"}]])
def test_a_malformed_x_death_goes_to_review_with_the_cause(stack, death):
    stack.broker.queue("odd.dead", kind="classic")
    relay = stack.relay(dead_letters_queues="odd.dead")
    with stack.broker.channel() as channel:
        channel.basic_publish("", "odd.dead", b"kept",
                              pika.BasicProperties(headers={"x-death": death}, message_id=b"\xff" * 255))
    row = reviewed(stack)
    assert (row["cause"], row["payload_bytes"]) == ("malformed", b"kept") and "--set-routing-key" in row["last_error"]
    stack.cli("review", "edit", row["id"], "--set-routing-key", "q")
    stack.cli("review", "retry", row["id"])
    assert stack.broker.take("q", 1)[0].body == b"kept"
    relay.stop()
    assert stack.broker.depth("odd.dead") == 0 and stack.states() == {"published": 1}


def test_dead_letters_reach_only_the_database_that_was_given_their_queue(stack, other):
    stack.relay(topology(), wait_for="broker_connected")
    stack.relay(topology(), **other.settings, inbox_queues="q", wait_for="consuming")
    sent = stack.load(9, "'work'")
    for _ in sent:
        reject(stack)
    for database in (stack, other):
        found = database.wait_for_finding("dead_letters", "'work.dead' has 9 messages, and nothing drains it")
        assert "dead_letters.queues" in found["advice"]

    stack.relays[0].stop()
    start(stack, retry_delays="1h")
    stack.wait_for_states(published=9, retrying=9)
    assert other.states() == {}
    wait_until(lambda: not stack.finding("dead_letters") and not other.finding("dead_letters"))


@pytest.mark.parametrize("options, inbox, drains", [
    ("", "work", True), ("shards = 2;", "work.0,work.1", True), ("shards = 2;", "work.0", False)])
def test_an_inbox_drains_a_dead_letter_queue_if_it_has_every_queue_that_leads_there(stack, options, inbox, drains):
    stack.relay(topology(options), inbox_queues=inbox)
    wait_until(lambda: stack.one("SELECT consumers FROM outbox.queues WHERE name = %s", [inbox.split(",")[-1]]))
    assert stack.one("SELECT consumed FROM outbox.queue_depth WHERE name = 'work.dead'") == drains


def test_a_dead_letter_queue_that_two_databases_drain_is_a_finding(stack, other):
    start(stack)
    start(stack, **other.settings)
    for database in (stack, other):
        database.wait_for_finding("dead_letters", "'work.dead' is drained by 2 consumers")


def test_a_policy_that_drops_the_oldest_is_a_finding_once_dead_letters_show_it(stack):
    start(stack, "max_length = 2;", retry_delays="1h")
    stack.rabbitmq.ctl("set_policy", "--vhost", stack.name, "drop", "^work$", '{"overflow": "drop-head"}')
    stack.load(10, "'work'")
    causes = wait_until(lambda: {cause for cause, in stack.sql("SELECT cause FROM outbox.attempt")})
    if causes == {"nacked"}:
        pytest.skip("on this version of RabbitMQ the queue's own argument wins")
    assert "drop-head" in stack.wait_for_finding("dead_letters", "'work' pushed out its oldest")["advice"]


@pytest.mark.parametrize("publisher", ["relay", "other"])
def test_a_message_with_a_day_to_live_survives_the_queues_ttl_in_another_database(stack, other, publisher):
    stack.relay(topology('ttl = "50ms";'), wait_for="broker_connected")
    start(stack, 'ttl = "50ms";', **other.settings)
    if publisher == "relay":
        stack.enqueue("work", expires_at=stack.one("SELECT now() + '1 day'"))
    else:
        publish(stack, "work", pika.BasicProperties(expiration="86400000"))
    row = reviewed(other)
    assert (row["attempts"], other.states()) == (3, {"published": 2, "review": 1})
    assert abs(row["expires_at"] - stack.one("SELECT now() + '1 day'")) < timedelta(minutes=1)


def test_another_database_knows_when_an_event_has_expired(stack, other):
    stack.relay(topology(), wait_for="broker_connected")
    start(stack, **other.settings, retry_delays="1s")
    stack.enqueue("work", expires_at=stack.one("SELECT now() + '2 seconds'"))
    other.wait_for_states(expired=1)


def test_an_event_does_not_inherit_the_end_of_the_message_whose_headers_it_copies(stack):
    stack.enqueue(headers={"x-outbox-expires-at": 1, "trace": "t"})
    stack.relay()
    assert stack.broker.take("q", 1)[0].properties.headers == {"trace": "t"}


def test_a_wait_in_a_backoff_queue_is_not_taken_for_the_end_of_a_messages_life(stack):
    stack.broker.queue("backoff", kind="classic",
                       arguments={"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "q"})
    start(stack)
    publish(stack, "backoff", pika.BasicProperties(expiration="200"))
    (first,) = stack.broker.take("q", 1)
    first.properties.headers["x-death"][0]["time"] -= timedelta(minutes=1)  # its consumer gives up a little later
    publish(stack, "work.dead", first.properties)
    assert stack.broker.take("q", 1)[0].body == b"kept"
    stack.wait_for_states(published=1)


def field(name, kind, value):
    return bytes([len(name)]) + name + kind + value


def sized(value):
    return struct.pack(">I", len(value)) + value


ODD_HEADERS = [
    *(field(b"d%d" % n, b"d", struct.pack(">d", number))
      for n, number in enumerate([1e19, -1e308, 5e-324, 5.0, 0.1])),
    field(b"float", b"f", struct.pack(">f", 0.1)), field(b"small", b"l", struct.pack(">q", 1)),
    field(b"big", b"l", struct.pack(">q", 2**63 - 1)), field(b"at", b"T", struct.pack(">Q", 1577836800)),
    field(b"price", b"D", struct.pack(">Bi", 2, 125)), field(b"raw", b"x", sized(b"\xff\0")),
    field(b"\xff", b"S", sized(b"\xfe")), field(b"list", b"A", sized(b"d" + struct.pack(">d", 2e19) + b"s\0\1")),
]


def test_a_dead_letter_keeps_every_byte_that_an_edit_does_not_change(stack):
    """The inbox shows the bytes that arrive."""
    stack.broker.queue("odd", kind="classic")
    stack.broker.queue("odd.dead", kind="classic")
    stack.relay(dead_letters_queues="odd.dead", inbox_queues="odd")
    rest = struct.pack(">Q", 7) + b"\3app"
    doomed = [field(b"gone", b"S", sized(b"gone")), field(b"typo", b"S", sized(b"old"))]
    publish(stack, "odd.dead", RawProperties(b"".join(ODD_HEADERS + doomed), flags=0x48, rest=rest))
    row = reviewed(stack)
    assert "1e19" in stack.cli("review", "show", row["id"]).stdout

    editor = """sed -i -e 's/"old"/"new"/' -e 's/"gone": "gone"/"added": 1/' -e 's/"odd.dead"/"odd"/'"""
    stack.cli("review", "edit", row["id"], env={"EDITOR": editor})
    assert "new" in stack.cli("review", "show", row["id"]).stdout
    stack.cli("review", "retry", row["id"])
    (message,) = wait_until(lambda: stack.rows("SELECT * FROM inbox.message"))
    assert [header for header in ODD_HEADERS if header not in message["properties"]] == []
    assert message["properties"].endswith(rest)
    assert (message["headers"]["typo"], message["headers"]["added"], "gone" in message["headers"]) == ("new", 1, False)


def test_a_dead_letter_with_a_huge_number_is_re_driven(stack):
    start(stack)
    publish(stack, "work", RawProperties(ODD_HEADERS[0]))
    reject(stack)
    assert stack.broker.take("work", 1)[0].properties.headers["d0"] == 1e19


def test_a_dead_letter_whose_properties_cannot_be_read_goes_out_with_what_can(stack):
    deep = b""
    for _ in range(100):
        deep = field(b"a", b"F", sized(deep))
    stack.broker.queue("odd.dead", kind="classic")
    stack.relay(dead_letters_queues="odd.dead")
    publish(stack, "odd.dead", RawProperties(field(b"fine", b"t", b"\1") + deep))
    row = reviewed(stack)
    stack.cli("review", "edit", row["id"], "--set-routing-key", "q")
    stack.cli("review", "retry", row["id"])
    assert stack.broker.take("q", 1)[0].properties.headers["fine"] is True


@pytest.mark.parametrize("headers", [
    {"x-original-exchange": "orders", "x-original-routingKey": "order.paid", "x-exception-stacktrace": "at " * 30_000},
    {"MT-Fault-InputAddress": "rabbitmq://localhost/vhost/q?prefetch=16"},
    {"NServiceBus.FailedQ": "q"},
    {"rbs2-source-queue": "q"},
], ids=["Spring", "MassTransit", "NServiceBus", "Rebus"])
def test_a_retry_takes_what_a_framework_gave_up_on_to_its_consumer(stack, headers):
    stack.broker.queue("q", "orders")
    stack.broker.queue("error")
    stack.relay(dead_letters_queues="error")
    publish(stack, "error", pika.BasicProperties(headers=headers))
    reviewed(stack)
    stack.cli("review", "retry", "--cause", "republished", "--yes")
    assert stack.broker.take("q", 1)[0].properties.headers.items() >= headers.items()
    stack.wait_for_states(published=1)


def test_an_edit_is_checked_only_for_what_it_changes(stack):
    stack.broker.queue("error")
    stack.relay(dead_letters_queues="error")
    headers = {"stack trace": "at " * 30_000}
    publish(stack, "error", pika.BasicProperties(headers=headers))
    row = reviewed(stack)
    stack.cli("review", "edit", row["id"], "--set-routing-key", "q", "--set-headers", json.dumps({**headers, "n": 1}))
    stack.cli("review", "retry", row["id"])
    assert stack.broker.take("q", 1)[0].properties.headers.items() >= {**headers, "n": 1}.items()
