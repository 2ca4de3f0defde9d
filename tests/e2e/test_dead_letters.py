from datetime import datetime, timedelta
from decimal import Decimal

import pika
import pytest

from support.wait import wait_until


def start(stack, options="", **settings):
    relay = stack.relay(f"""topology = {{ exchanges = ( {{ name = "orders"; }} );
        queues = ( {{ name = "work"; {options} }}, {{ name = "q"; type = "existing"; }} );
        bindings = ( {{ exchange = "orders"; queue = "work"; }}, {{ exchange = "orders"; queue = "q"; }} ); }};""",
                        **{"retry_delays": "50ms,50ms", **settings})
    relay.wait_for("consuming")
    return relay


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
    assert (row["cause"], row["payload_bytes"]) == ("malformed", b"kept") and "x-death" in row["last_error"]
    stack.cli("review", "edit", row["id"], "--set-routing-key", "q")
    stack.cli("review", "retry", row["id"])
    assert stack.broker.take("q", 1)[0].body == b"kept"
    relay.stop()
    assert stack.broker.depth("odd.dead") == 0 and stack.states() == {"published": 1}
