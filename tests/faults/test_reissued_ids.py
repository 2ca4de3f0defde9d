"""The id sequence starts again, while the events that had its first ids are still kept."""
import json
from collections import Counter

import pytest

from support.wait import wait_until

KEYS = 20
LARGE = 3000


def load(stack, name, count, routing_key="q", key=f"mod(n, {KEYS})"):
    """One transaction, in which each payload is its event's message id."""
    stack.sql(f"""SELECT outbox.enqueue('', '{routing_key}', to_json(m), message_id => m, ordering_key => {key})
                  FROM generate_series(1, {count}) n, concat('{name} ', n) m""")
    return [f"{name} {n}" for n in range(1, count + 1)]


def by_key(message_ids):
    return {key: [each for each in message_ids if int(each.split()[1]) % KEYS == key] for key in range(KEYS)}


def receive(stack, count=None):
    messages = stack.broker.take("q", count)
    assert [message.id for message in messages if json.loads(message.body) != message.id] == []
    return [message.id for message in messages]


@pytest.mark.parametrize("relay_is", ["running", "stopped"])
@pytest.mark.parametrize("reset", ["ALTER SEQUENCE outbox.event_id_seq RESTART",
                                   "SELECT setval('outbox.event_id_seq', 100)"], ids=["restart", "setval"])
def test_reissued_ids_fail_no_enqueue_mix_up_no_payload_and_reorder_no_key(stack, reset, relay_is):
    relay = stack.relay(retry_max_attempts="1")
    published = receive(stack, len(load(stack, "published", 200)))
    stuck = load(stack, "head", 1, "nowhere", "'stuck'::text") + load(stack, "follower", 5, key="'stuck'::text")
    wait_until(lambda: stack.one("SELECT count(*) FROM outbox.waiting") == 5, "the key to be blocked")
    stack.wait_for_states(published=200, review=1, blocked=5)
    if relay_is == "stopped":
        relay.stop()
    sent = load(stack, "before", 200)

    stack.sql(reset)
    stuck += load(stack, "late follower", 5, key="'stuck'::text")
    sent += load(stack, "large", LARGE) + load(stack, "after", 100)
    if relay_is == "stopped":
        stack.relay(retry_max_attempts="1")
    stack.wait_for_states(published=len(published + sent), review=1, blocked=10)
    arrived = receive(stack)
    assert by_key(list(dict.fromkeys(arrived))) == by_key(sent)
    # A reset is a fault, and may repeat what was in flight.
    assert all(relay_is == "running" and each.startswith("before") for each, n in Counter(arrived).items() if n > 1)

    stack.cli("review", "edit", stuck[0], "--set-routing-key", "q")
    stack.cli("review", "retry", stuck[0])
    assert receive(stack, len(stuck)) == stuck
    stack.wait_for_states(published=len(published + sent + stuck))
    assert sorted(stack.sql("SELECT message_id, payload FROM outbox.history")) == sorted(
        (message_id, message_id) for message_id in published + sent + stuck)
    assert stack.received_ids() == []


def test_an_old_receipt_does_not_pass_for_that_of_a_new_event_with_the_same_id(stack):
    relay = stack.relay()
    load(stack, "old", 10)
    stack.wait_for_states(published=10)
    relay.stop()
    stack.sql("ALTER SEQUENCE outbox.event_id_seq RESTART")
    load(stack, "new", 10)
    assert stack.states() == {"published": 10, "pending": 10}
    assert all(message_id == payload and (place == "history") == message_id.startswith("old")
               for message_id, payload, place in stack.sql("SELECT message_id, payload::json, place "
                                                           "FROM outbox.event_detail"))
