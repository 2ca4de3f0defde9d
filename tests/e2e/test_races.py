"""Interleavings of the relay with writers, operators and itself."""
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.wait import wait_until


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


def test_enqueue_does_not_wait_for_pruning_that_meets_an_open_erase(db):
    db.enqueue(idempotency_key="reused")
    erased = db.enqueue(idempotency_key="erased")
    operator, janitor, application = db.connect(), db.connect(autocommit=True), db.connect()
    operator.execute("SELECT outbox.erase(%s)", [[erased]])
    application.execute("SET lock_timeout = '1s'")

    with ThreadPoolExecutor() as pool:
        pruning = pool.submit(janitor.execute, "SELECT outbox.prune_idempotency_keys(0, '-infinity')")
        try:
            wait_until(lambda: pruning.done() or db.one("SELECT pg_blocking_pids(%s)", [janitor.info.backend_pid]))
            db.enqueue(idempotency_key="reused", on=application)
        finally:
            operator.commit()
        pruning.result()


def test_an_open_erase_neither_stops_publishing_nor_causes_duplicates(stack):
    sent = stack.load(10)
    operator = stack.connect()
    operator.execute("SELECT outbox.erase(%s)", [sent[:1]])
    relay = stack.relay(database_timeout="1s")
    wait_until(lambda: stack.as_superuser("""SELECT 1 FROM pg_stat_activity
                                             WHERE datname = current_database() AND wait_event = 'transactionid'"""))
    sent.append(stack.enqueue())
    assert stack.received_ids(len(sent)) == sent

    operator.commit()
    stack.wait_for_states(published=10, discarded=1)
    assert stack.received_ids() == []
    assert not relay.logged("publishing_interrupted")


def test_a_long_writer_among_many_rollbacks_keeps_its_events_and_their_order(stack):
    stack.as_superuser(f"ALTER DATABASE {stack.name} SET track_functions = 'all'")
    relay = stack.relay()
    slow, fickle = stack.connect(), stack.connect()
    prompt, late = [], []

    def is_watched():
        late.append(stack.enqueue(ordering_key="k", on=slow))
        for _ in range(10):
            stack.enqueue(on=fickle)
            fickle.rollback()
            prompt.append(stack.enqueue())
        return stack.one("SELECT calls FROM pg_stat_user_functions WHERE funcname = 'ended_writers'")

    wait_until(is_watched)
    assert stack.received_ids(len(prompt)) == prompt
    slow.commit()
    late.append(stack.enqueue(ordering_key="k"))
    assert stack.received_ids(len(late)) == late
    assert not relay.logged("event_found_behind_cursor")
