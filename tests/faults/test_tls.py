"""TLS to RabbitMQ, and the secrets that go with it."""
import signal
import subprocess
from dataclasses import dataclass

import pytest

from support.certificates import Authority
from support.ports import LOOPBACK, free_port, unsent_bytes
from support.proxy import Proxy
from support.servers import RabbitMQ
from support.traffic import Traffic
from support.wait import wait_until

PASSWORD = "s3cret-of-the-broker"


@dataclass
class Listeners:
    """TLS ports of one node, which differ in the node's certificate and in what they ask of a client."""

    by_name: int
    by_address: int
    mutual: int


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture(scope="module")
def rabbitmq():
    config = {"auth_mechanisms.1": "PLAIN", "auth_mechanisms.2": "EXTERNAL", "ssl_cert_login_from": "common_name"}
    with RabbitMQ(config, plugins=["rabbitmq_auth_mechanism_ssl"]) as node:
        node.eval(f'ok = rabbit_auth_backend_internal:add_user(<<"relay">>, <<"{PASSWORD}">>, <<"test">>)')
        # The plugin looks here, and not at the listener, before it trusts a certificate.
        node.eval("application:set_env(rabbit, ssl_options, [{verify, verify_peer}])")
        yield node


@pytest.fixture(scope="module")
def ports(rabbitmq, authority):
    def listen(host, options="{verify, verify_none}"):
        port, own = free_port(), authority.issue("broker", host)
        rabbitmq.eval(f'rabbit_networking:ensure_ssl(), ok = rabbit_networking:start_ssl_listener('
                      f'{{"{LOOPBACK}", {port}}}, [{{cacertfile, "{authority.ca_file}"}}, '
                      f'{{certfile, "{own.cert_file}"}}, {{keyfile, "{own.key_file}"}}, {options}], 1, 1)')
        return port

    return Listeners(listen("localhost"), listen(LOOPBACK),
                     listen(LOOPBACK, "{verify, verify_peer}, {fail_if_no_peer_cert, true}"))


@pytest.fixture
def stack(stack):
    stack.permit("relay")
    yield stack
    for relay in stack.relays:
        assert PASSWORD not in relay.log()


def amqps(stack, port, host=LOOPBACK, login=f"relay:{PASSWORD}@"):
    return f"amqps://{login}{host}:{port}/{stack.name}"


def assert_delivers(stack, **settings):
    stack.relay(**settings)
    with Traffic(stack) as traffic:
        traffic.wait_for_progress(50)
        traffic.audit(interruptions=0)


def refusal(stack, **settings):
    """Why a relay with these settings does not connect, which its log and its row in outbox.relays agree on."""
    message_id = stack.enqueue()
    relay = stack.relay(log_level="debug", **settings)
    reason = relay.wait_for("broker_error")["reason"]
    wait_until(lambda: stack.one("SELECT broker_detail FROM outbox.relays") == reason, "the reason to be shown")
    assert not relay.logged("broker_connected") and stack.status(message_id)["attempts"] == 0
    return reason


@pytest.mark.parametrize("host, listener", [("localhost", "by_name"), (LOOPBACK, "by_address")])
def test_a_private_ca_vouches_for_a_name_or_an_address(stack, ports, authority, host, listener):
    assert_delivers(stack, broker_url=amqps(stack, getattr(ports, listener), host),
                    broker_ca_file=str(authority.ca_file))


def test_the_systems_cas_are_trusted_by_default(stack, ports, authority):
    stack.env["SSL_CERT_FILE"] = str(authority.ca_file)
    assert_delivers(stack, broker_url=amqps(stack, ports.by_address))


def test_an_unknown_ca_is_refused_by_default(stack, ports):
    assert "certificate is not trusted" in refusal(stack, broker_url=amqps(stack, ports.by_address))


def test_a_private_ca_replaces_the_systems(stack, ports, authority, tmp_path):
    stack.env["SSL_CERT_FILE"] = str(authority.ca_file)
    assert "certificate is not trusted" in refusal(stack, broker_url=amqps(stack, ports.by_address),
                                                   broker_ca_file=str(Authority(tmp_path, "Other CA").ca_file))


@pytest.mark.parametrize("host, listener, complaint", [("localhost", "by_address", "hostname mismatch"),
                                                       (LOOPBACK, "by_name", "IP address mismatch")])
def test_a_certificate_for_another_host_is_refused(stack, ports, authority, host, listener, complaint):
    assert complaint in refusal(stack, broker_url=amqps(stack, getattr(ports, listener), host),
                                broker_ca_file=str(authority.ca_file))


def test_verification_is_skipped_only_when_the_url_says_so(stack, ports):
    assert_delivers(stack, broker_url=amqps(stack, ports.by_name) + "?verify=verify_none")


def test_a_client_certificate_is_presented(stack, ports, authority):
    client = authority.issue("anyone")
    assert_delivers(stack, broker_url=amqps(stack, ports.mutual), broker_ca_file=str(authority.ca_file),
                    broker_cert_file=str(client.cert_file), broker_key_file=str(client.key_file))


def test_a_client_certificate_logs_in_without_a_password(stack, ports, authority):
    client = authority.issue("relay")
    assert_delivers(stack, broker_url=f"{amqps(stack, ports.mutual, login='nobody:nothing@')}"
                    f"?auth_mechanism=external&cacertfile={authority.ca_file}"
                    f"&certfile={client.cert_file}&keyfile={client.key_file}")


@pytest.mark.parametrize("presented", ["none", "another CA's"])
def test_a_broker_that_wants_a_client_certificate_is_understood(stack, ports, authority, tmp_path, presented):
    client = Authority(tmp_path, "Other CA").issue("relay")
    files = {} if presented == "none" else {"broker_cert_file": str(client.cert_file),
                                            "broker_key_file": str(client.key_file)}
    assert "broker.cert_file" in refusal(stack, broker_url=amqps(stack, ports.mutual),
                                         broker_ca_file=str(authority.ca_file), **files)


def test_an_encrypted_key_is_refused_without_a_prompt(stack, ports, authority, tmp_path):
    client, locked = authority.issue("relay"), tmp_path / "locked.key"
    subprocess.run(["openssl", "pkey", "-in", client.key_file, "-out", locked, "-aes128", "-passout", "pass:phrase"],
                   check=True)
    assert "passphrase" in refusal(stack, broker_url=amqps(stack, ports.mutual),
                                   broker_cert_file=str(client.cert_file), broker_key_file=str(locked))
    assert "Enter" not in stack.relays[0].log()


def test_amqps_to_a_plain_port_says_which_scheme_to_use(stack):
    assert "amqp://" in refusal(stack, broker_url=amqps(stack, stack.rabbitmq.port))


def test_amqp_to_a_tls_port_says_which_scheme_to_use(stack, ports):
    assert "amqps://" in refusal(stack, broker_url=amqps(stack, ports.by_address).replace("amqps:", "amqp:"))


def test_a_password_file_is_read_for_each_connection(stack, ports, authority, tmp_path):
    secret = tmp_path / "password"
    secret.write_text("not yet rotated\n")
    relay = stack.relay(broker_url=amqps(stack, ports.by_address, login="relay@"),
                        broker_ca_file=str(authority.ca_file), broker_password_file=str(secret))
    assert "ACCESS_REFUSED" in relay.wait_for("broker_error")["reason"]
    secret.write_text(PASSWORD + "\n")
    stack.wait_for_state(stack.enqueue(), "published")


def test_large_payloads_arrive_unchanged_through_a_full_socket(stack, ports, authority):
    payloads = [bytes(range(251)) * (size // 251) for size in (12 << 20, 16_400, 131_100, 1 << 20, 300)]
    with Proxy(ports.by_address) as proxy:
        relay = stack.relay(broker_url=amqps(stack, proxy.port), broker_ca_file=str(authority.ca_file))
        stack.wait_for_state(stack.enqueue(), "published")
        stack.broker.take("q", 1)
        proxy.silence()
        for payload in payloads:
            stack.enqueue(payload=payload, ordering_key="k")
        wait_until(lambda: unsent_bytes(proxy.port) > 1 << 16, "the socket to fill")
        proxy.heal()
        assert [message.body for message in stack.broker.take("q", len(payloads))] == payloads
        assert len(relay.logged("broker_connected")) == 1


def test_an_alarm_in_the_middle_of_a_large_payload_is_waited_out(stack, ports, authority):
    with Traffic(stack, writers=0) as traffic:
        traffic.load(2, pad=12 << 20)
        with stack.alarm():
            relay = stack.relay(broker_url=amqps(stack, ports.by_address), broker_ca_file=str(authority.ca_file),
                                broker_heartbeat="1s", wait_for="broker_blocked")
            wait_until(lambda: stack.one("SELECT broker_state = 'blocked' AND now() - broker_since > '3 s' "
                                         "FROM outbox.relays"), "the alarm to outlast the heartbeat")
        traffic.audit(interruptions=0)
    assert len(relay.logged("broker_connected")) == 1


def test_a_cut_connection_is_made_again(stack, ports, authority):
    with Proxy(ports.by_address) as proxy, Traffic(stack) as traffic:
        stack.relay(broker_url=amqps(stack, proxy.port), broker_ca_file=str(authority.ca_file))
        for _ in range(3):
            traffic.wait_for_progress()
            proxy.cut()
        traffic.audit(interruptions=3)


@pytest.mark.parametrize("url", ["amqps://nobody:{password}@{host}:{port}/{vhost}",
                                 "amqps://relay:{password}@{host}:{port}/no-such-vhost",
                                 "amqps://relay:{password}@{host}:{closed_port}/{vhost}"])
def test_no_log_error_or_view_shows_the_password(stack, ports, authority, url):
    url = url.format(password=PASSWORD, host=LOOPBACK, port=ports.by_address, closed_port=free_port(), vhost=stack.name)
    stack.env |= {"OUTBOX_BROKER_URL": url, "OUTBOX_BROKER_CA_FILE": str(authority.ca_file)}
    shown = [refusal(stack)]
    stack.relays[0].signal(signal.SIGHUP)
    stack.relays[0].wait_for("reloaded")
    for command in (["status"], ["doctor"], ["config", "show"], ["config", "check"]):
        for style in ([], ["--json"]):
            result = stack.cli(*command, *style, expect=None)
            shown += [result.stdout, result.stderr]
    shown += [stack.sql(f"SELECT * FROM outbox.{name}") for (name,) in stack.sql(
        "SELECT table_name FROM information_schema.tables WHERE table_schema = 'outbox'")]
    assert PASSWORD not in str([*shown, stack.relays[0].log(), stack.sql("SELECT * FROM pg_stat_activity")])
