"""Interleavings of the relay with writers, operators and itself."""
import pytest


def load_slow_backlog(stack, count, pad):
    """Events that share a message id go to the broker one at a time, so the window frees up in small steps."""
    stack.sql("""INSERT INTO outbox.event (exchange, routing_key, message_id, payload)
                 SELECT '', 'q', 'twin', to_json(repeat('x', %s)) FROM generate_series(1, %s)""", [pad, count])


@pytest.mark.parametrize("window, pad", [({"relay_window_events": "4096"}, 0), ({"relay_window_bytes": "2MiB"}, 512)],
                         ids=["full_of_events", "full_of_bytes"])
def test_a_backlog_does_not_starve_retries(stack, window, pad):
    failing = stack.enqueue(exchange="missing")
    load_slow_backlog(stack, 12000, pad)
    stack.relay(retry_delays="50ms", retry_max_attempts="4", **window)
    stack.wait_for_state(failing, "review")
    assert stack.one("SELECT count(*) FROM outbox.event") > 6000
