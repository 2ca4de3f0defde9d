import os
from datetime import datetime, timedelta

import psycopg
import pytest

from support.wait import wait_until

HEADERS = {"int": -1, "long": -2**63, "float": 0.1, "whole float": 2.0, "bool": True, "null": None, "text": "é\n'\"\\",
           "array": [1, "two", [3.5], {"four": False}], "nested": {"deep": {"er": []}}, "empty": {}}
PROPERTIES = {"message_id": "é'; --", "type": "order.placed", "content_type": "application/x-thing",
              "content_encoding": "gzip", "correlation_id": "c-1", "reply_to": "replies", "priority": 0}


def in_seconds(stack, seconds):
    return stack.one("SELECT clock_timestamp()") + timedelta(seconds=seconds)


def test_a_committed_event_is_published_and_recorded(stack):
    relay = stack.relay()
    message_id = stack.enqueue(payload='{"order":  1, "order": "\\u0000é"}')
    (message,) = stack.broker.take("q", 1)
    assert message.body == '{"order":  1, "order": "\\u0000é"}'.encode()
    assert (message.id, message.properties.content_type, message.properties.delivery_mode) == (
        message_id, "application/json", 2)
    assert message.properties.timestamp == int(stack.wait_for_state(message_id, "published")["enqueued_at"].timestamp())
    assert stack.sql("SELECT outcome, settled_by, attempts, settled_at > enqueued_at FROM outbox.history") == [
        ("published", relay.name, 1, True)]


def test_a_rollback_publishes_nothing(stack):
    stack.relay()
    writer = stack.connect()
    stack.enqueue(on=writer)
    writer.rollback()
    with writer.transaction():
        with writer.transaction(force_rollback=True):
            stack.enqueue(on=writer)
        kept = stack.enqueue(on=writer)
    stack.wait_for_states(published=1)
    assert stack.received_ids() == [kept]


def test_bytes_of_every_size_arrive_unchanged(stack):
    frame = 131072 - 8
    payloads = [os.urandom(size) for size in (0, 1, frame - 1, frame, frame + 1, 2 * frame, 2**20, 16 * 2**20)]
    for payload in payloads:
        stack.enqueue(payload=payload, ordering_key="k")
    stack.relay()
    messages = stack.broker.take("q", len(payloads))
    assert [message.body for message in messages] == payloads
    assert messages[0].properties.content_type == "application/octet-stream"


@pytest.mark.parametrize("way", ["direct", "scheduled", "retried", "parked"])
def test_headers_and_properties_arrive_unchanged(stack, way):
    stack.relay(retry_delays="100ms", retry_max_attempts="1000")
    stack.broker.exchange("orders")
    if way == "parked":
        stack.enqueue("late", exchange="orders", ordering_key="k")
    if way in ("direct", "scheduled"):
        stack.broker.queue("q", "orders")
    stack.enqueue("é.key", b"\x00\xff\\", "orders", headers=HEADERS, ordering_key="k", **PROPERTIES,
                  deliver_at=in_seconds(stack, 0.2) if way == "scheduled" else None)
    if way in ("retried", "parked"):
        wait_until(lambda: stack.one("SELECT true FROM outbox.waiting WHERE type IS NOT NULL"))
        stack.broker.queue("q", "orders")

    message = stack.broker.take("q", 2 if way == "parked" else 1)[-1]
    assert (message.exchange, message.routing_key, message.body) == ("orders", "é.key", b"\x00\xff\\")
    assert {name: getattr(message.properties, name) for name in PROPERTIES} == PROPERTIES
    assert message.properties.headers == {**HEADERS, "x-ordering-key": "k"}
    assert [type(message.properties.headers[name]) for name in ("whole float", "bool")] == [float, bool]


def test_the_largest_headers_that_enqueue_accepts_arrive(stack):
    stack.relay()
    headers = {"big": "x" * (65536 - 13)}
    stack.enqueue(headers=headers, **{name: "x" * 255 for name in PROPERTIES if name != "priority"})
    assert stack.broker.take("q", 1)[0].properties.headers == headers


@pytest.mark.parametrize("keys, window", [(1, "64"), (7, "64"), (500, "16384"), (3, "1")])
def test_each_key_arrives_in_order_exactly_once(stack, keys, window):
    count = 300 if window == "1" else 3000
    sent = stack.load(count, key=f"mod(n, {keys})")
    stack.relay(relay_window_events=window)
    stack.wait_for_states(published=count)
    place = {message_id: n for n, message_id in enumerate(sent)}
    received = [place[message_id] for message_id in stack.received_ids()]
    assert sorted(received, key=lambda n: n % keys) == sorted(range(count), key=lambda n: n % keys)


def test_a_late_commit_is_not_lost_and_holds_nobody_up(stack):
    relay = stack.relay()
    slow = stack.connect()
    early = stack.enqueue(on=slow)
    later = stack.load(10)
    assert stack.received_ids(10) == later
    slow.commit()
    assert stack.received_ids(1) == [early]
    assert not relay.logged("event_found_behind_cursor")


def test_a_hot_key_lets_other_events_by(stack):
    stack.broker.queue("stuck", "hot")
    stack.load(2000, exchange="'hot'", key="'hot'")
    other = stack.enqueue()
    with stack.withholding_confirms("stuck"):
        relay = stack.relay(relay_window_events="256")
        assert stack.received_ids(1) == [other]
        assert not relay.logged("confirm_timeout")
    stack.wait_for_states(published=2001)


def test_more_exchanges_than_channels(stack):
    with stack.broker.channel() as channel:
        for n in range(10):
            channel.exchange_declare(f"x{n}", "fanout")
            channel.queue_bind("q", f"x{n}")
    sent = stack.load(1000, exchange="'x' || mod(n, 10)")
    stack.relay(broker_url=stack.broker.url + "?channel_max=3")
    stack.wait_for_states(published=1000)
    assert sorted(stack.received_ids()) == sorted(sent)


def test_a_delayed_event_waits_and_then_joins_the_end_of_its_key(stack):
    stack.relay()
    due = in_seconds(stack, 1.5)
    delayed = [stack.enqueue(ordering_key="k", deliver_at=due) for _ in range(3)]
    prompt = stack.enqueue(ordering_key="k")
    assert stack.received_ids(4) == [prompt, *delayed]
    assert stack.wait_for_state(delayed[0], "published")["settled_at"] >= due


def test_an_expired_event_is_recorded_and_not_sent(stack):
    expired = [stack.enqueue(ordering_key="k", expires_at=at) for at in (in_seconds(stack, -1), "-infinity")]
    alive = stack.enqueue(ordering_key="k")
    stack.relay()
    stack.wait_for_states(expired=2, published=1)
    assert stack.received_ids() == [alive]
    assert stack.status(expired[0])["attempts"] == 0


def test_what_is_left_of_a_life_becomes_the_ttl(stack):
    stack.relay()
    for expires_at in (in_seconds(stack, 600), "infinity", None):
        stack.enqueue(ordering_key="k", expires_at=expires_at)
    soon, never, unset = (message.properties.expiration for message in stack.broker.take("q", 3))
    assert 500_000 < int(soon) <= 600_000
    assert 315_000_000_000 < int(never) <= 315_360_000_000
    assert unset is None


def test_a_life_of_moments_never_closes_the_channel(stack):
    stack.relay(wait_for="listening")
    for n in range(100):
        stack.sql("SELECT outbox.enqueue('', 'q', '1', expires_at => clock_timestamp() + %s * interval '0.15 ms')", [n])
    wait_until(lambda: set(stack.states()) <= {"published", "expired"})
    assert stack.sql("SELECT * FROM outbox.attempt") == []


def test_an_event_expires_while_it_waits_and_frees_its_key(stack):
    stack.relay(retry_delays="1h")
    failing = stack.enqueue("nowhere", ordering_key="k", expires_at=in_seconds(stack, 2))
    follower = stack.enqueue(ordering_key="k")
    assert stack.received_ids(1) == [follower]
    assert stack.status(failing)["state"] == "expired"


def test_a_delivery_whose_message_is_missing_goes_to_review_and_holds_up_no_other(stack):
    sent = stack.load(3)
    stack.sql("DELETE FROM outbox.message WHERE message_id = %s", [sent.pop(1)])
    stack.relay()
    assert sorted(stack.received_ids(2)) == sent
    assert "outbox.message is missing" in wait_until(lambda: stack.one("SELECT last_error FROM outbox.review"))


def test_the_safety_net_finds_an_event_behind_the_cursor(stack):
    relay = stack.relay()
    stack.load(3)
    stack.wait_for_states(published=3)
    with stack.connection.transaction():
        stack.enqueue()
        stack.sql("UPDATE outbox.message SET id = -1 WHERE id = 4; UPDATE outbox.delivery SET id = -1")
    stack.wait_for_states(published=4)
    assert relay.logged("event_found_behind_cursor")


def test_history_and_idempotency_keys_are_pruned_and_nothing_else(stack):
    stack.load(12_000)
    stack.enqueue("nowhere", ordering_key="k")
    stack.enqueue(ordering_key="k", idempotency_key="once")
    stack.enqueue(deliver_at=in_seconds(stack, 3600))
    stack.relay(history_keep="1s", idempotency_keep="1s", retry_max_attempts="1")
    stack.wait_for_states(review=1, blocked=1, scheduled=1)
    wait_until(lambda: stack.one("SELECT count(*) FROM outbox.idempotency_key") == 0)
    assert stack.broker.depth("q") == 12_000


def test_pruning_keeps_what_is_younger_than_the_retention(stack):
    relay = stack.relay()
    old, young = (stack.wait_for_state(stack.enqueue(), "published") for _ in range(2))
    relay.stop()
    stack.sql("UPDATE outbox.receipt SET settled_at = now() - CASE first_id WHEN %s THEN interval '169h' "
              "ELSE interval '167h' END", [old["id"]])
    stack.relay()
    stack.wait_for_states(published=1)
    assert stack.status(young["message_id"])


def test_a_trace_context_lasts_for_its_transaction_and_yields_to_the_events_own(stack):
    parent, own = (f"00-{digit * 32}-{digit * 16}-01" for digit in "ab")
    application = stack.connect()
    application.execute("SELECT outbox.set_trace_context(%s, %s)", [parent, "vendor=1"])
    stack.enqueue(on=application, ordering_key=1, headers={"tenant": None})
    application.execute("INSERT INTO outbox.event (exchange, routing_key, ordering_key, payload) "
                        "VALUES ('', 'q', 1, '1')")
    stack.enqueue(on=application, ordering_key=1, headers={"traceparent": own})
    application.commit()
    stack.enqueue(on=application, ordering_key=1)
    application.execute(f"SET LOCAL outbox.traceparent = '{own}'")
    stack.enqueue(on=application, ordering_key=1)
    application.commit()

    stack.relay(relay_key_header="")
    context = {"traceparent": parent, "tracestate": "vendor=1"}
    assert [message.properties.headers for message in stack.broker.take("q", 5)] == [
        {**context, "tenant": None}, context, {"traceparent": own}, None, {"traceparent": own}]
    with pytest.raises(psycopg.errors.InvalidParameterValue, match="'a-b' is not a traceparent"):
        application.execute("SELECT outbox.set_trace_context('a-b')")


def test_cloudevents_attributes_are_sent_as_the_amqp_binding_names_them(stack):
    stack.relay(cloudevents_source="/shop", relay_key_header="")
    full = stack.enqueue(type="order.paid", ordering_key=17, headers={"cloudEvents_source": "/till"})
    colons = stack.enqueue(headers={"cloudEvents:subject": "17"})
    stack.enqueue(content_type="application/cloudevents+json")
    first, second, structured = (message.properties.headers for message in stack.broker.take("q", 3))

    time = datetime.strptime(first.pop("cloudEvents_time"), "%Y-%m-%dT%H:%M:%S.%f%z")
    assert time == stack.status(full)["enqueued_at"]
    assert first == {"cloudEvents_specversion": "1.0", "cloudEvents_id": full, "cloudEvents_source": "/till",
                     "cloudEvents_type": "order.paid", "cloudEvents_partitionkey": "17"}
    assert second.pop("cloudEvents:time")
    assert second == {"cloudEvents:specversion": "1.0", "cloudEvents:id": colons, "cloudEvents:source": "/shop",
                      "cloudEvents:type": "q", "cloudEvents:subject": "17"}
    assert not structured
