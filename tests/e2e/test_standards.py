"""Where the relay has to agree with RabbitMQ, a plugin or a specification."""
import itertools
import signal

import pika
import psycopg
import pytest

from support.wait import wait_until

PATTERNS = ["", "*", "#", "#.#", "*.#", "#.*", "*.*", ".", ".#", "a", "a.*", "a.#", "#.a", "*.a", "a*", "a+.#"]
KEYS = ["", ".", "a", "a.", ".a", "a.b", "b.a", "..", "a*", "a+", "aa.b"]


def test_topic_patterns_match_what_they_match_in_rabbitmq(stack):
    routed = set()
    with stack.broker.channel() as channel:
        channel.confirm_delivery()
        channel.queue_declare("sink", exclusive=True)
        for n, pattern in enumerate(PATTERNS):
            channel.exchange_declare(f"x{n}", "topic")
            channel.queue_bind("sink", f"x{n}", pattern)
            for key in KEYS:
                try:
                    channel.basic_publish(f"x{n}", key, b"", mandatory=True)
                    routed.add((pattern, key))
                except pika.exceptions.UnroutableError:
                    pass
    assert ("#", "") in routed and ("*", "") not in routed

    pairs = "SELECT pattern, key FROM unnest(%s::text[]) pattern, unnest(%s::text[]) key WHERE "
    for test in ("outbox.topic_test(key, pattern)", "'.' || key ~ outbox.topic_regex(pattern)"):
        assert set(stack.sql(pairs + test, [PATTERNS, KEYS])) == routed

    # The relay's own matching shows in which override it applies to events for exchanges that do not exist.
    overrides = ", ".join(f'{{ exchange = "missing{n}"; routing_key = "{pattern}"; max_attempts = 1; }}'
                          for n, pattern in enumerate(PATTERNS))
    sent = {stack.enqueue(key, exchange=f"missing{n}"): (pattern, key)
            for (n, pattern), key in itertools.product(enumerate(PATTERNS), KEYS)}
    stack.relay(f'retry = {{ delays = ["1h"]; overrides = ( {overrides} ); }};')
    stack.wait_for_states(review=len(routed), retrying=len(sent) - len(routed))
    assert {sent[message_id] for message_id, in stack.sql("SELECT message_id FROM outbox.review")} == routed


@pytest.fixture
def delaying(stack):
    """Stands in for an exchange of the plugin's type x-delayed-message, which finds no queue for a message that it
    will deliver later. The exchange `later` has no bindings, and the firehose puts a copy of each publish in `q`."""
    stack.broker.exchange("later")
    with stack.broker.channel() as channel:
        channel.queue_bind("q", "amq.rabbitmq.trace", "publish.later")
    stack.rabbitmq.eval(f'rabbit_trace:start(<<"{stack.name}">>)')
    yield stack
    stack.rabbitmq.eval(f'rabbit_trace:stop(<<"{stack.name}">>)')


def test_a_delayed_exchange_gets_one_copy_of_each_event_and_doctor_says_how_to_name_it(delaying):
    stack = delaying
    first, second = (stack.enqueue(exchange="later", ordering_key="k", headers={"x-delay": delay})
                     for delay in (5000, "5000"))
    relay = stack.relay(retry_delays="10ms,10ms")
    assert stack.wait_for_state(first, "review")["attempts"] == 1
    (finding,) = [found for found in stack.cli_json("doctor", expect=2)["checks"] if found["check"] == "exchange"]
    assert "broker.delayed_exchanges" in finding["advice"]

    relay.config_file.write_text('broker = { delayed_exchanges = ["later"]; };')
    relay.signal(signal.SIGHUP)
    relay.wait_for("reloaded")
    stack.cli(*finding["command"].split()[1:], "--yes")
    stack.wait_for_state(second, "published")
    assert len(stack.broker.take("q", 2)) == 2 and stack.broker.depth("q") == 0


@pytest.mark.parametrize("headers", [{}, {"x-delay": 0}, {"x-delay": -5000}])
def test_an_event_that_a_delayed_exchange_routes_at_once_can_still_be_unroutable(delaying, headers):
    delaying.enqueue(exchange="later", headers=headers)
    delaying.relay(broker_delayed_exchanges="later", retry_delays="1h")
    wait_until(lambda: delaying.sql("SELECT cause FROM outbox.attempt") == [("unroutable",)])


@pytest.mark.parametrize("prefix", ["cloudEvents:", "ce-"])
def test_cloudevents_attributes_take_the_prefix_in_the_settings(stack, prefix):
    stack.enqueue(headers={f"{prefix}source": "/till"})
    stack.relay(cloudevents_source="/shop", cloudevents_prefix=prefix)
    headers = stack.broker.take("q", 1)[0].properties.headers
    assert headers[f"{prefix}source"] == "/till"
    assert {name for name in headers if not name.startswith("x-")} == {
        prefix + name for name in ("specversion", "id", "source", "type", "time")}


TRACE, SPAN = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"


@pytest.mark.parametrize("traceparent", [
    f"00-{TRACE}-{SPAN}-00", f"00-{'0' * 31}1-{'0' * 15}1-ff", f"fe-{TRACE}-{SPAN}-01", f"01-{TRACE}-{SPAN}-01-more"])
def test_a_traceparent_that_w3c_allows_is_taken(db, traceparent):
    assert db.one("SELECT current_setting('outbox.traceparent') FROM outbox.set_trace_context(%s)",
                  [traceparent]) == traceparent


@pytest.mark.parametrize("traceparent", [
    f"ff-{TRACE}-{SPAN}-01", f"00-{'0' * 32}-{SPAN}-01", f"00-{TRACE}-{'0' * 16}-01", f"00-{TRACE}-{SPAN}-01-more",
    f"01-{TRACE}-{SPAN}-01more", f"00-{TRACE.upper()}-{SPAN}-01", f"00-{TRACE}-{SPAN}-01\n"])
def test_a_traceparent_that_w3c_forbids_is_refused(db, traceparent):
    with pytest.raises(psycopg.errors.InvalidParameterValue, match="not a traceparent"):
        db.sql("SELECT outbox.set_trace_context(%s)", [traceparent])
