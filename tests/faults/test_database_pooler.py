"""Everything through PgBouncer in transaction mode, with no setting for it."""
import contextlib
import signal

import psycopg
import pytest

from support.pgbouncer import PgBouncer
from support.traffic import Traffic
from support.wait import wait_until

SESSION_STATE = """
    SELECT pg_backend_pid(),
           ARRAY(SELECT name FROM pg_settings WHERE source = 'session' AND setting <> reset_val
                                                AND name NOT IN ('application_name', 'client_encoding'))
           || ARRAY(SELECT pg_listening_channels())
           || ARRAY(SELECT name FROM pg_prepared_statements)
           || ARRAY(SELECT 'lock ' || objid FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid())"""


@pytest.fixture
def pooler(stack):
    with PgBouncer(stack.postgres, stack.name, pool_size=4) as pooler:
        stack.env["OUTBOX_DATABASE_URL"] = pooler.url()
        yield pooler
        for relay in stack.relays:
            relay.finish()


def state_left_in_pool(pooler):
    """Occupies every session of the pool at once, and looks at each."""
    with contextlib.ExitStack() as held:
        clients = [held.enter_context(psycopg.connect(pooler.url())) for _ in range(pooler.pool_size)]
        sessions = dict(client.execute(SESSION_STATE).fetchone() for client in clients)
    assert len(sessions) == pooler.pool_size
    return [item for state in sessions.values() for item in state]


def test_migrate_the_relay_and_the_cli_work_and_leave_nothing_in_the_pool(stack, pooler):
    stack.sql("DROP SCHEMA outbox, inbox CASCADE")
    assert "Installed" in stack.cli("migrate").stdout
    relay = stack.relay(retry_max_attempts="1", history_keep="1h")
    assert "pooler" in relay.wait_for("polling")["reason"]

    with Traffic(stack, url=pooler.url()) as traffic:
        stray = stack.enqueue("later")
        event_id = stack.wait_for_state(stray, "review")["id"]
        assert stray in stack.cli("review", "show", event_id).stdout
        stack.cli("review", "show", event_id + 10**9, expect=None)
        stack.broker.queue("later")
        stack.cli("review", "retry", event_id)
        assert stack.received_ids(1, "later") == [stray]
        stack.cli("pause")
        stack.cli("resume")
        traffic.wait_for_progress()
        assert state_left_in_pool(pooler) == []
        traffic.audit(interruptions=0)

    assert [(r["role"], r["pooled"]) for r in stack.cli_json("status")["relays"]] == [("leader", True)]
    assert stack.cli("doctor").stdout.count("through a pooler") == 2  # its own connection, and the relay's
    relay.stop()
    assert state_left_in_pool(pooler) == []


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_a_pooled_standby_takes_over_from_a_pooled_leader(stack, pooler, fault):
    first = stack.relay()
    second = stack.relay(wait_for="standing_by")
    with Traffic(stack, url=pooler.url()) as traffic:
        traffic.wait_for_progress()
        first.signal(fault)
        wait_until(lambda: second.logged("leading"), "the standby to lead", timeout=10)
        traffic.wait_for_progress()
        first.signal(signal.SIGCONT)
        traffic.wait_for_progress()
        traffic.audit(interruptions=1)
    assert stack.one("SELECT max(settled_at) FILTER (WHERE settled_by = %s) "
                     "< min(settled_at) FILTER (WHERE settled_by = %s) FROM outbox.history", [first.name, second.name])
    assert state_left_in_pool(pooler) == []


def test_a_pooled_relay_outlives_the_loss_of_the_pools_sessions(stack, pooler):
    stack.relay()
    with Traffic(stack) as traffic:
        for _ in range(3):
            traffic.wait_for_progress()
            stack.sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
                      "WHERE datname = current_database() AND application_name LIKE 'outbox-relay%'")
        traffic.wait_for_progress()
        traffic.audit(interruptions=3 * pooler.pool_size)
