"""Several relays for one database, of which the leader dies, freezes or is cut off."""
import signal

import pytest

from support.proxy import Proxy
from support.traffic import Traffic
from support.wait import wait_until

RELAY_LOCKS = """SELECT l.locktype, l.mode FROM pg_locks l JOIN pg_stat_activity a USING (pid)
                 WHERE a.datname = current_database() AND a.application_name LIKE 'outbox-relay%'"""
BELL = ("advisory", "ExclusiveLock")
LIFE_SIGN = ("advisory", "ShareLock")


def start_standby(stack, **settings):
    relay = stack.relay(wait_for="standing_by", **settings)
    relay.wait_for("broker_connected")
    return relay


def seconds_to_take_over(stack, standby, fault):
    """From the fault until the standby has had an event confirmed, and has recorded that."""
    since = stack.one("SELECT now()")
    fault()
    first = wait_until(lambda: stack.one("SELECT min(settled_at) FROM outbox.history WHERE settled_by = %s",
                                         [standby.name]), f"{standby.name} to publish")
    print(f"took over in {first - since}")
    return (first - since).total_seconds()


def recorded_by(stack, relay):
    return stack.one("SELECT count(*) FROM outbox.history WHERE settled_by = %s", [relay.name])


def test_a_standby_takes_over_within_two_seconds_of_a_kill(stack):
    leader, standby = stack.relay(), start_standby(stack)
    with Traffic(stack) as traffic:
        traffic.wait_for_progress(300)
        assert seconds_to_take_over(stack, standby, leader.kill) < 2
        traffic.wait_for_progress(300)
        traffic.audit(interruptions=1)


def test_a_standby_takes_over_within_ten_seconds_of_a_freeze(stack):
    leader, standby = stack.relay(), start_standby(stack)
    with Traffic(stack) as traffic:
        traffic.wait_for_progress(300)
        traffic.load(10_000)
        traffic.wait_for_progress(500)
        assert seconds_to_take_over(stack, standby, lambda: leader.signal(signal.SIGSTOP)) < 10
        recorded = recorded_by(stack, leader)
        leader.signal(signal.SIGCONT)
        leader.wait_for("standing_by")
        traffic.wait_for_progress(300)
        traffic.audit(interruptions=1)
    assert recorded_by(stack, leader) == recorded


@pytest.mark.parametrize("fault", ["cut", "silent"])
def test_a_standby_takes_over_within_ten_seconds_of_a_lost_database_link(stack, fault):
    with Proxy(stack.postgres.port) as proxy, Traffic(stack) as traffic:
        def lose_link():
            proxy.silence()
            if fault == "cut":
                proxy.cut()

        leader = stack.relay(database_url=proxy.url(stack.env["OUTBOX_DATABASE_URL"]))
        standby = start_standby(stack)
        traffic.wait_for_progress(300)
        assert seconds_to_take_over(stack, standby, lose_link) < 10
        recorded = recorded_by(stack, leader)
        proxy.heal()  # what the old leader sent into the silence arrives now
        leader.wait_for("standing_by")
        traffic.wait_for_progress(300)
        traffic.audit(interruptions=1)
        assert recorded_by(stack, leader) == recorded
        leader.stop()


def test_a_woken_leader_cannot_record_the_confirms_that_it_holds(stack):
    with Proxy(stack.rabbitmq.port) as proxy, Traffic(stack) as traffic:
        leader = stack.relay()
        standby = start_standby(stack, broker_url=proxy.url(stack.broker.url))
        traffic.wait_for_progress()
        with stack.withholding_confirms():
            traffic.wait_for_commits()
            traffic.stop()
            leader.signal(signal.SIGSTOP)
        proxy.silence()  # so the events are still there for the old leader to settle
        standby.wait_for("leading")
        before = stack.states()
        assert stack.broker.depth("q") > before["published"]

        leader.signal(signal.SIGCONT)
        assert "another relay has taken over" in leader.wait_for("publishing_interrupted")["reason"]
        assert stack.states() == before
        proxy.heal()
        traffic.audit(interruptions=1)


def test_a_frozen_relay_makes_commits_neither_wait_nor_notify(stack):
    relay = stack.relay()

    def freeze_asleep():
        relay.signal(signal.SIGCONT)
        wait_until(lambda: BELL in stack.sql(RELAY_LOCKS), "the relay to fall asleep")
        relay.signal(signal.SIGSTOP)
        return BELL in stack.sql(RELAY_LOCKS)

    heard = []
    listener = stack.connect(autocommit=True)
    listener.add_notify_handler(heard.append)
    listener.execute("LISTEN outbox_relay")
    stack.sql("SET lock_timeout = '1ms'")
    wait_until(freeze_asleep)
    with Traffic(stack) as traffic:
        traffic.ledger.committed[stack.enqueue()] = None  # even the bell's lock is never waited for
        wait_until(lambda: stack.sql(RELAY_LOCKS) == [LIFE_SIGN], "the server to take the bell away", timeout=7)
        traffic.wait_for_commits()
        listener.execute("SELECT")
        assert heard
        heard.clear()

        traffic.wait_for_commits(300)
        listener.execute("SELECT")
        assert heard == [] and stack.sql(RELAY_LOCKS) == [LIFE_SIGN]
        relay.signal(signal.SIGCONT)
        traffic.audit(interruptions=0)


def test_a_rolling_restart_makes_no_duplicates(stack):
    leader = stack.relay()
    with Traffic(stack, pause_s=0) as traffic:
        for _ in range(4):
            standby = start_standby(stack)
            traffic.wait_for_progress(300)
            seconds_to_take_over(stack, standby, leader.stop)
            leader = standby
        traffic.audit(interruptions=0)


def test_three_relays_make_one_attempt_for_each_backoff_step(stack):
    config = 'retry = { delays = ["300ms", "600ms", "900ms"]; max_attempts = 4; jitter = 0.0; };'
    relays = [stack.relay(config), start_standby(stack, config=config), start_standby(stack, config=config)]
    with Traffic(stack) as traffic:
        failing = stack.enqueue("nowhere")
        relays[0].wait_for("attempt_failed", 2)
        relays[0].stop()
        assert stack.wait_for_state(failing, "review")["attempts"] == 4
        traffic.audit(interruptions=0)
    gaps = stack.sql("SELECT extract(epoch FROM failed_at - lag(failed_at) OVER (ORDER BY attempt))::float "
                     "FROM outbox.attempt ORDER BY attempt OFFSET 1")
    assert all(gap >= delay for (gap,), delay in zip(gaps, [0.3, 0.6, 0.9], strict=True))
    assert sum(len(relay.logged("attempt_failed") + relay.logged("sent_to_review")) for relay in relays) == 4


def test_a_leader_without_a_broker_gives_way_to_a_standby_with_one(stack):
    with Traffic(stack) as traffic:
        with Proxy(stack.rabbitmq.port) as proxy:
            leader = stack.relay(broker_url=proxy.url(stack.broker.url))
            standby = start_standby(stack)
            traffic.wait_for_progress()
        assert seconds_to_take_over(stack, standby, lambda: None) < 10
        leader.wait_for("standing_by")
        assert stack.sql("SELECT role, broker_state FROM outbox.relays ORDER BY name") == [
            ("standby", "unreachable"), ("leader", "connected")]
        traffic.audit(interruptions=1)
