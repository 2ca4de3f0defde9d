"""/metrics, the probes, and what systemd is told."""
import signal
import socket

import pika
import pytest

from support.ports import LOOPBACK, free_port
from support.program import run
from support.proxy import Proxy
from support.wait import wait_until
from support.web import fetch, metrics

EXIT_SCHEMA, EXIT_CONFIG = 76, 78


@pytest.fixture
def address():
    return f"{LOOPBACK}:{free_port()}"


def wait_for_metrics(address, **expected):
    wait_until(lambda: expected.items() <= metrics(address).items(), f"the metrics to show {expected}")
    return metrics(address)


def wait_for_readiness(address, status, text):
    wait_until(lambda: (answer := fetch(f"http://{address}/readyz")).status == status and text in answer.text, text)
    assert fetch(f"http://{address}/healthz").status == 200


def test_the_metrics_count_what_happened_and_outlast_a_reload(stack, address):
    stack.broker.queue("in")
    with stack.broker.channel() as channel:
        channel.basic_publish("", "in", b"", pika.BasicProperties(message_id="m"))
    stack.load(100)
    stack.tamper(stack.enqueue(), "enqueued_at = now() - interval '20 minutes'")
    stack.sql("""INSERT INTO outbox.event (exchange, routing_key, payload, expires_at, deliver_at)
                 VALUES ('', 'q', '2', now(), NULL), ('', 'nowhere', '3', NULL, NULL),
                        ('', 'q', '4', NULL, now() + interval '1 day')""")
    relay = stack.relay(http_listen=address, retry_delays="10ms", inbox_queues="in")

    seen = wait_for_metrics(address, published_total=101, expired_total=1, sent_to_review_total=1, review_events=1,
                            inbox_received_total=1, leader=1, database_up=1, broker_up=1, broker_blocked=0)
    assert seen['failed_attempts_total{cause="unroutable"}'] == 2 and seen['failed_attempts_total{cause="nacked"}'] == 0
    assert seen['backlog_events{state="scheduled"}'] == 1 and seen["backlog_age_seconds"] == 0
    assert seen['health_level{check="review"}'] == 2 and seen['health_level{check="relay"}'] == 0
    assert [seen[f'delay_seconds_bucket{{le="{bound}"}}'] for bound in (600, 3600, "+Inf")] == [100, 101, 101]
    assert 1200 <= seen["delay_seconds_sum"] < 1200 + 101 * 60

    relay.signal(signal.SIGHUP)
    relay.wait_for("reloaded")
    stack.enqueue()
    wait_for_metrics(address, published_total=102)


def test_a_standby_is_ready_too(stack, address):
    stack.relay()
    stack.relay(http_listen=address, wait_for="standing_by")
    wait_for_readiness(address, 200, "standing by")
    wait_for_metrics(address, leader=0, review_events=0)


def test_they_answer_while_either_server_is_silent(stack, address):
    with Proxy(stack.postgres.port) as database, Proxy(stack.rabbitmq.port) as broker:
        relay = stack.relay(http_listen=address, broker_heartbeat="1s", database_timeout="1s",
                            database_url=database.url(stack.env["OUTBOX_DATABASE_URL"]),
                            broker_url=broker.url(stack.env["OUTBOX_BROKER_URL"]))
        wait_for_readiness(address, 200, "leading")
        broker.silence()
        wait_for_readiness(address, 503, "RabbitMQ is not connected")
        stack.enqueue()
        wait_until(lambda: metrics(address).get("backlog_age_seconds"))

        database.silence()
        wait_for_readiness(address, 503, "PostgreSQL does not answer")
        wait_until(lambda: "review_events" not in metrics(address), "figures that may be stale to go")
        wait_for_metrics(address, database_up=0, broker_up=0, leader=0)

        database.heal()
        broker.heal()
        wait_for_readiness(address, 200, "leading")
        wait_for_metrics(address, published_total=1, review_events=0)
        relay.stop()


def test_an_alarm_shows(stack, address):
    stack.relay(http_listen=address)
    with stack.alarm():
        stack.enqueue()
        wait_for_metrics(address, broker_blocked=1, broker_up=1)
        wait_for_readiness(address, 503, "alarm")
    wait_for_metrics(address, broker_blocked=0)


def test_other_requests_are_refused(stack, address):
    assert stack.relay(http_listen=address.split(":")[1]).wait_for("serving_http")["host"] == LOOPBACK
    assert fetch(f"http://{address}/").status == 404
    assert fetch(f"http://{address}/metrics", b"").status == 405
    assert fetch(f"http://{address}/metrics", headers={"Content-Length": "1"}).status == 413


def test_nothing_listens_by_default(stack):
    assert not stack.relay().logged("serving_http")


def test_an_address_that_is_wrong_or_taken_is_named(stack, address):
    for wrong in ["http://localhost:9788", "localhost", "::1:80", ":65536", "host:"]:
        complaint = run("config", "check", env={"OUTBOX_HTTP_LISTEN": wrong}, expect=EXIT_CONFIG).stderr
        assert f'"{wrong}" is not an address' in complaint
    stack.relay(http_listen=address)
    assert "already in use" in stack.cli("run", env={"OUTBOX_HTTP_LISTEN": address}, expect=EXIT_CONFIG).stderr


def test_a_new_address_takes_a_restart(stack, address):
    relay = stack.relay()
    relay.config_file.write_text(f'http = {{ listen = "{address}"; }};')
    relay.signal(signal.SIGHUP)
    assert "takes a restart" in relay.wait_for("reload_refused")["reason"]


def test_systemd_hears_of_a_start_that_can_work_and_then_of_life(stack, tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(tmp_path / "notify"))
        stack.env["NOTIFY_SOCKET"] = str(tmp_path / "notify")
        stack.cli("run", env={"OUTBOX_DATABASE_URL": stack.postgres.url()}, expect=EXIT_SCHEMA)
        with pytest.raises(BlockingIOError):
            systemd.recv(1000, socket.MSG_DONTWAIT)

        systemd.settimeout(30)
        relay = stack.relay(database_url=f"postgresql://{LOOPBACK}:{free_port()}", wait_for=None)
        for _ in range(2):
            assert systemd.recv(1000).startswith(b"READY=1\nWATCHDOG=1\nSTATUS=waiting for PostgreSQL")
        relay.kill()
        stack.relay()
        wait_until(lambda: systemd.recv(1000).endswith(b"STATUS=leading; broker connected"))
