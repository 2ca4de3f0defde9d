"""Three RabbitMQ nodes with a quorum queue."""
import time

import pytest

from support.client import Client
from support.servers import RabbitMQ
from support.traffic import Traffic
from support.wait import wait_until

STALLED = """SELECT detail FROM outbox.health WHERE "check" = 'confirms'"""


@pytest.fixture(scope="module")
def nodes():
    with RabbitMQ() as first, RabbitMQ(join=first) as second, RabbitMQ(join=first) as third:
        yield first, second, third


@pytest.fixture
def rabbitmq(nodes):
    """The node through which the queue is declared, and which therefore leads it."""
    for node in nodes:
        node.start()
    assert nodes[0].eval("length(nodes())") == "2"
    return nodes[0]


def start_relay(stack, nodes, **settings):
    del stack.env["OUTBOX_BROKER_URL"]
    urls = ", ".join(f'"{node.url(stack.name)}"' for node in nodes)
    return stack.relay(f"broker = {{ url = [{urls}]; }};", **settings)


def test_the_relay_moves_on_when_its_node_and_the_queues_leader_dies(stack, nodes):
    relay = start_relay(stack, nodes)
    with Traffic(stack) as traffic:
        traffic.wait_for_progress(500)
        nodes[0].kill()
        relay.wait_for("broker_connected", 2)
        traffic.wait_for_progress(500)
        stack.broker = Client(nodes[1].url(stack.name))
        traffic.audit(interruptions=1)
    assert [line["address"] for line in relay.logged("broker_connected")] == [f"127.0.0.1:{n.port}" for n in nodes[:2]]


def test_a_queue_without_a_majority_is_named_and_costs_no_attempts(stack, nodes):
    """Its leader is among the dead, so it withholds confirms on the old channel and nacks on each new one."""
    relay = start_relay(stack, nodes[1:], broker_confirm_timeout="2s", retry_max_attempts="1")
    with Traffic(stack) as traffic:
        traffic.wait_for_progress(500)
        nodes[2].kill()
        nodes[0].kill()
        assert "queue 'q'" in wait_until(lambda: stack.one(STALLED), "the queue to be named")
        published = traffic.published()
        relay.wait_for("broker_connected", 2)
        time.sleep(2)
        assert traffic.published() == published and stack.one(STALLED)
        nodes[0].start()
        traffic.wait_for_progress(500)
        traffic.audit(interruptions=len(relay.logged("broker_connected")) - 1)
    assert not stack.one(STALLED)
