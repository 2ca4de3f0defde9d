"""One RabbitMQ node that restarts, crashes, raises alarms and goes silent."""
import time

import pytest

from support.ports import unsent_bytes
from support.proxy import Proxy
from support.servers import RabbitMQ
from support.traffic import Traffic
from support.wait import wait_until

MEGABYTE = 1 << 20


@pytest.fixture(scope="module")
def own_node():
    with RabbitMQ() as node:
        yield node


@pytest.fixture
def rabbitmq(own_node):
    own_node.start()  # a test that failed may have left it down
    return own_node


def wait_for_broker_state(stack, state):
    return wait_until(lambda: stack.rows("SELECT * FROM outbox.relays WHERE broker_state = %s", [state]), state)[0]


def health(stack, check):
    return stack.rows('SELECT * FROM outbox.health WHERE "check" = %s', [check])[0]


def test_three_restarts_during_ten_thousand_events_lose_nothing(stack):
    relay = stack.relay()
    with Traffic(stack) as traffic:
        for restart in range(1, 4):
            traffic.wait_for_progress(500)
            stack.rabbitmq.stop()
            stack.rabbitmq.start()
            relay.wait_for("broker_connected", restart + 1)
        wait_until(lambda: traffic.published() >= 10_000, "10,000 events", timeout=60)
        traffic.audit(interruptions=3)


def test_a_killed_broker_has_everything_that_it_confirmed(stack):
    stack.relay()
    with Traffic(stack, pause_s=0) as traffic:
        traffic.wait_for_progress(1000)
        stack.rabbitmq.kill()
        traffic.stop()
        stack.rabbitmq.start()
        traffic.audit(interruptions=1)


def test_events_committed_in_an_outage_longer_than_all_retries_arrive_unaided(stack):
    relay = stack.relay('retry = { delays = ["10ms", "10ms"]; max_attempts = 3; };', broker_confirm_timeout="1s")
    wait_for_broker_state(stack, "connected")
    stack.rabbitmq.stop()
    with Traffic(stack) as traffic:
        traffic.wait_for_commits(100)
        traffic.stop()
        assert str(stack.rabbitmq.port) in wait_for_broker_state(stack, "unreachable")["broker_detail"]
        wait_until(lambda: health(stack, "broker")["value"] >= 2, "the outage to outlast the retries")
        assert health(stack, "broker")["level"] == "critical"
        assert stack.states() == {"pending": len(traffic.ledger.committed)}
        stack.rabbitmq.start()
        traffic.audit(interruptions=0)
    assert len(relay.logged("broker_error")) <= 3, "an outage is logged once for each reason, not for each try"


def test_a_backlog_with_a_large_event_arrives_when_a_relay_starts(stack):
    with Traffic(stack) as small:
        small.wait_for_commits(100)
        stack.broker.queue("large")
        payload = bytes(range(256)) * (MEGABYTE // 256)
        stack.enqueue("large", payload)
        small.wait_for_commits(100)
        small.stop()
        stack.relay()
        small.audit(interruptions=0)
    assert [message.body for message in stack.broker.take("large", 1)] == [payload]


@pytest.mark.parametrize("resource", ["memory", "disk"])
def test_an_alarm_is_shown_and_waited_out_on_the_same_connection(stack, resource):
    relay = stack.relay(broker_heartbeat="1s", broker_confirm_timeout="2s", retry_max_attempts="1")
    with Traffic(stack) as traffic:
        traffic.wait_for_progress()
        with stack.alarm(resource):
            assert resource in wait_for_broker_state(stack, "blocked")["broker_detail"]
            wait_until(lambda: health(stack, "broker")["value"] >= 4, "the alarm to outlast both timeouts")
            assert "alarm" in health(stack, "broker")["detail"]
            assert health(stack, "confirms")["level"] == "ok"
        wait_for_broker_state(stack, "connected")
        traffic.wait_for_progress()
        traffic.audit(interruptions=0)
    assert len(relay.logged("broker_connected")) == 1


def test_sigterm_ends_a_relay_whose_socket_an_alarm_has_filled(stack):
    with Traffic(stack, writers=0) as traffic:
        traffic.load(3, pad=12 * MEGABYTE)
        with stack.alarm():
            relay = stack.relay(broker_heartbeat="1s", retry_max_attempts="1")
            wait_for_broker_state(stack, "blocked")
            wait_until(lambda: unsent_bytes(stack.rabbitmq.port) > MEGABYTE // 16, "the socket to fill")
            relay.stop()
            assert "note" not in relay.wait_for("stopped"), "it had to be cut short"
        stack.relay()
        traffic.audit(interruptions=1, window=2)


def test_a_slow_link_is_not_taken_for_a_stalled_queue(stack):
    with Proxy(stack.rabbitmq.port, bytes_per_s=300_000) as proxy, Traffic(stack, writers=0) as traffic:
        traffic.load(3000, pad=250)
        relay = stack.relay(broker_url=proxy.url(stack.broker.url), broker_confirm_timeout="1500ms")
        traffic.audit(interruptions=0)
    assert not relay.logged("confirm_overdue") and not relay.logged("confirm_timeout")


def test_a_silent_link_is_noticed_and_replaced(stack):
    with Proxy(stack.rabbitmq.port) as proxy, Traffic(stack) as traffic:
        relay = stack.relay(broker_url=proxy.url(stack.broker.url), broker_heartbeat="1s",
                            broker_connect_timeout="500ms", retry_max_attempts="1")
        traffic.wait_for_progress()
        proxy.silence()
        assert "heartbeat" in relay.wait_for("publishing_interrupted")["reason"]
        assert "timed out" in wait_for_broker_state(stack, "unreachable")["broker_detail"]
        proxy.restore()
        traffic.wait_for_progress()
        traffic.audit(interruptions=1)


def test_the_connection_survives_idleness_and_a_stalled_query(stack):
    relay = stack.relay(broker_heartbeat="2s", wait_for="listening")
    time.sleep(30)
    with stack.connect() as blocker:
        blocker.execute("LOCK outbox.delivery")
        wait_until(lambda: stack.one("SELECT count(*) FROM pg_locks WHERE relation = 'outbox.delivery'::regclass "
                                     "AND NOT granted"), "the relay's query to stall")
        time.sleep(10)
    with Traffic(stack) as traffic:
        traffic.wait_for_progress()
        traffic.audit(interruptions=0)
    assert len(relay.logged("broker_connected")) == 1


@pytest.mark.parametrize("backlog", [0, 3000], ids=["under traffic", "with a backlog that fills the window"])
def test_a_queue_that_withholds_confirms_is_named_and_holds_up_no_other(stack, backlog):
    for queue, exchange in (("stuck", "shared"), ("beside", "shared"), ("apart", "other")):
        stack.broker.queue(queue, exchange, queue)
    relay = stack.relay(relay_window_events="2000")
    with (Traffic(stack, routing_keys=["stuck"], exchange="shared", writers=2) as stuck,
          Traffic(stack, routing_keys=["beside"], exchange="shared", writers=1) as beside,
          Traffic(stack, routing_keys=["apart"], exchange="other", writers=1) as apart):
        stuck.wait_for_progress(20)
        with stack.withholding_confirms("stuck"):
            since = stack.one("SELECT now()")
            stuck.load(backlog)
            wait_until(lambda: "'stuck'" in (health(stack, "confirms")["detail"] or ""), "the queue to be named")
            stuck.wait_for_commits(1000)
            for healthy in (beside, apart):
                healthy.wait_for_progress(500)
            wait_until(lambda: health(stack, "confirms")["value"] == 1, "no other queue to be named")
            assert "exchange 'shared' with routing key 'stuck'" in health(stack, "confirms")["detail"]
            delay = stack.one("SELECT max(settled_at - enqueued_at) FROM outbox.history WHERE settled_at > %s", [since])
            print(f"the others were delayed by at most {delay}")
            assert delay.total_seconds() < 12, "they had to wait for broker.confirm_timeout"
        for traffic in (stuck, beside, apart):
            traffic.stop()
        wait_until(lambda: set(stack.states()) == {"published"}, "the outbox to drain")
        for traffic in (stuck, beside, apart):
            traffic.audit(interruptions=len(relay.logged("confirm_timeout")), window=2000)
    assert health(stack, "confirms")["level"] == "ok"


def test_a_full_queue_charges_its_own_events_and_not_those_on_its_channel(stack):
    stack.broker.queue("full", kind="classic", arguments={"x-max-length": 0, "x-overflow": "reject-publish"})
    relay = stack.relay('retry = { delays = ["200ms"]; max_attempts = 10; };')
    with Traffic(stack) as traffic:
        refused = stack.load(20, "'full'")
        for message_id in refused:
            assert stack.wait_for_state(message_id, "review")["attempts"] == 10
        traffic.audit(interruptions=0)
    assert len(relay.logged("broker_connected")) == 1


def test_a_lone_stalled_destination_gets_the_whole_confirm_timeout(stack):
    relay = stack.relay(broker_confirm_timeout="18s")
    with Traffic(stack) as traffic:
        traffic.wait_for_progress()
        with stack.withholding_confirms():
            relay.wait_for("confirm_overdue")
            time.sleep(1.5)  # past the sixth of the timeout that it would get if it were in the way
        traffic.wait_for_progress()
        traffic.audit(interruptions=0)
    assert len(relay.logged("broker_connected")) == 1
