"""A database with something in every state, made through public names only, so that any release can make it."""
import json
from collections.abc import Mapping
from typing import Any

import pika

from support.stack import Stack
from support.wait import wait_until

# What goes to "later", or fails in the inbox, waits an hour for its retry. Any other failure goes to review.
CONFIG = """
    retry = { max_attempts = 1; overrides = ( { routing_key = "later"; max_attempts = 5; delays = ["1h"]; },
                                              { routing_key = "in"; max_attempts = 5; delays = ["1h"]; } ); };
    inbox = { queues = ["in"]; };
    dead_letters = { queues = ["dead"]; };"""

# By message id. Each key's events are named in their order.
EVENTS = {
    "published": "published", "bytes": "published", "once": "published", "replayed": "published",
    "expired": "expired", "discarded": "discarded", "cancelled": "discarded", "erased": "published",
    "erased unsent": "discarded", "scheduled": "scheduled", "held 1": "pending", "held 2": "pending",
    "retry 1": "retrying", "retry 2": "blocked", "retry 3": "blocked",
    "review 1": "review", "review 2": "blocked", "review 3": "blocked", "edited": "review",
    "dead": "retrying", "dead malformed": "review", "pending 1": "pending", "pending 2": "pending",
}
INBOX = ("in done", "in erased", "in discarded", "in review 1", "in review 2", "in retrying", "in taken 1",
         "in taken 2", "in ready")

VIEWS = (*(f"outbox.{name}" for name in (
    "event", "waiting", "review", "history", "event_status", "event_detail", "attempt", "backlog", "blocked_keys",
    "review_summary", "throughput", "missing_grants", "audit", "original", "hold")),
    "inbox.message", "inbox.work", "inbox.backlog")


def payload_of(message_id: str) -> str:
    """Spaced so that it would not survive being parsed and printed."""
    return f'{{"of":  {json.dumps(message_id)}, "é": 1.50}}'


def enqueue(stack: Stack, message_id: str, routing_key: str = "q", **named: Any) -> str:
    return stack.enqueue(routing_key, payload_of(message_id), message_id=message_id, **named)


def make_every_state(stack: Stack) -> None:
    """Leaves no relay running, and the queues q, held, in and dead empty. There is no queue named later."""
    for queue in ("in", "dead"):
        stack.broker.queue(queue, kind="classic")
    stack.broker.queue("held", exchange="paused", kind="classic")
    stack.cli("pause", "--exchange", "paused", "--reason", "a release")
    relay = stack.relay(CONFIG)
    _settle_some(stack)
    _set_some_aside(stack)
    _receive_some(stack)
    relay.stop()

    stack.cli("review", "edit", "edited", "--set-routing-key", "q", "--reason", "a slip")
    _work_on_the_inbox(stack)
    for message_id in ("retry 3", "review 3", "pending 1", "pending 2"):
        enqueue(stack, message_id, ordering_key=message_id.split()[0])
    stack.received_ids()
    assert dict(stack.sql("SELECT message_id, state FROM outbox.event_status")).items() >= EVENTS.items()


def _settle_some(stack: Stack) -> None:
    next_year = stack.one("SELECT now() + interval '1 year'")
    enqueue(stack, "published", ordering_key="done", headers={"n": 1, "list": [1.5, None]}, priority=3, type="t",
            content_type="a/b", content_encoding="identity", correlation_id="c", reply_to="r", expires_at=next_year)
    stack.enqueue(payload=bytes(range(256)) * 40, message_id="bytes")
    enqueue(stack, "once", idempotency_key="once")
    enqueue(stack, "replayed")
    enqueue(stack, "erased")
    enqueue(stack, "expired", expires_at="2001-01-01")
    enqueue(stack, "discarded", "nowhere")
    enqueue(stack, "erased unsent", "nowhere")
    enqueue(stack, "cancelled", deliver_at=next_year)
    enqueue(stack, "scheduled", deliver_at=next_year, ordering_key="pending")
    stack.wait_for_states(published=5, expired=1, review=2, scheduled=2)
    stack.sql("SELECT outbox.cancel('cancelled'), outbox.replay('{replayed}')")
    stack.sql("SELECT outbox.erase('{erased, erased unsent}')")
    stack.cli("review", "discard", "discarded")
    stack.wait_for_states(published=6, expired=1, discarded=3, scheduled=1)


def _set_some_aside(stack: Stack) -> None:
    for key, first_route in (("retry", "later"), ("review", "nowhere")):
        enqueue(stack, f"{key} 1", first_route, ordering_key=key)
        enqueue(stack, f"{key} 2", ordering_key=key)
    enqueue(stack, "edited", "nowhere")
    for message_id in ("held 1", "held 2"):
        enqueue(stack, message_id, exchange="paused", ordering_key="held")
    death = {"queue": "later", "reason": "rejected", "exchange": "", "routing-keys": ["later"], "count": 1}
    _publish(stack, "dead", "dead", {"x-death": [death]})
    _publish(stack, "dead", "dead malformed", {})
    wait_until(lambda: stack.sql("SELECT (SELECT count(*) FROM outbox.waiting), (SELECT count(*) FROM outbox.review)")
               == [(7, 3)], "the events to be set aside")


def _receive_some(stack: Stack) -> None:
    for message_id in INBOX:
        _publish(stack, "in", message_id, {"x-ordering-key": f"key-{message_id.split()[1]}"})
    wait_until(lambda: stack.one("SELECT count(*) FROM inbox.message") == len(INBOX), "the inbox to fill")


def _work_on_the_inbox(stack: Stack) -> None:
    taken = {row[0]: row[1:] for row in stack.sql("SELECT message_id, id, attempt FROM inbox.take('in', 6, '1 hour')")}
    for message_id in ("in done", "in erased"):
        stack.sql("SELECT inbox.complete(%s, %s)", taken[message_id])
    for message_id, fatal in (("in discarded", True), ("in review 1", True), ("in retrying", False)):
        stack.sql("SELECT inbox.fail(%s, %s, 'no such customer', %s)", [*taken[message_id], fatal])
    stack.sql("SELECT outbox.erase('{in erased}'), inbox.first_time('c', 'seen'), inbox.is_newer('c', 7, 2)")
    stack.sql("SELECT inbox.end_effect('c', 'mailed', fence) FROM inbox.begin_effect('c', 'mailed')")
    stack.cli("review", "discard", "in discarded")


def _publish(stack: Stack, queue: str, message_id: str, headers: Mapping[str, Any]) -> None:
    with stack.broker.channel() as channel:
        channel.confirm_delivery()
        channel.basic_publish("", queue, payload_of(message_id),
                              pika.BasicProperties(message_id=message_id, app_id="shop", headers=dict(headers)))


def columns_of(stack: Stack, view: str) -> list[str]:
    return [row[0] for row in stack.sql(
        "SELECT attname FROM pg_attribute WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped "
        "ORDER BY attnum", [view])]


def contents(stack: Stack, view: str, columns: list[str] | None = None) -> list[dict[str, str | None]]:
    """Each value as text, but for ages, which change by the moment."""
    listed = ", ".join(f'"{name}"::text' for name in columns or columns_of(stack, view) if not name.endswith("_age"))
    return sorted(stack.rows(f"SELECT {listed} FROM {view}"), key=lambda row: (row.get("message_id") or "", str(row)))


def release_and_receive(stack: Stack, pending: bool = True) -> None:
    """With a relay running, release what is paused or in review, and check each payload and each key's order."""
    def arrive(queue: str, *message_ids: str) -> None:
        messages = stack.broker.take(queue, len(message_ids))
        assert [(message.id, message.body.decode()) for message in messages] == [
            (message_id, payload_of(message_id)) for message_id in message_ids]

    if pending:
        arrive("q", "pending 1", "pending 2")
    stack.cli("review", "edit", "review 1", "dead malformed", "--set-routing-key", "q")
    stack.cli("review", "retry", "review 1")
    arrive("q", "review 1", "review 2", "review 3")
    for message_id in ("edited", "dead malformed"):
        stack.cli("review", "retry", message_id)
        arrive("q", message_id)
    stack.cli("resume", "--exchange", "paused")
    arrive("held", "held 1", "held 2")
