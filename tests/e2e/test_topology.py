import json
import re
from collections import defaultdict

import pika
import pytest

from support.client import Client
from support.program import RELEASED, ROOT
from support.wait import wait_until

EXIT_BAD_INPUT, EXIT_DENIED, EXIT_CONFIG = 65, 77, 78


def topology(queue_options="", exchanges='{ name = "orders"; }', routing_key="order.*"):
    return f"""topology = {{
        exchanges = ( {exchanges} );
        queues = ( {{ name = "billing"; {queue_options} }} );
        bindings = ( {{ exchange = "orders"; queue = "billing"; routing_key = "{routing_key}"; }} ); }};"""


def run(stack, tmp_path, verb, config, **options):
    (tmp_path / "conf").write_text(config)
    return stack.cli("topology", verb, "--json", "-c", tmp_path / "conf", **options)


def statuses(result):
    return {(item["kind"], item["name"]): item["status"] for item in json.loads(result.stdout)}


def arguments_of(stack, queue):
    return stack.rabbitmq.eval(f'amqqueue:get_arguments(element(2, rabbit_amqqueue:lookup('
                               f'rabbit_misc:r(<<"{stack.name}">>, queue, <<"{queue}">>))))')


def test_plan_changes_nothing_and_apply_creates_safe_queues_once(stack, tmp_path):
    for verb, status, bound in [("plan", "missing", "unknown"), ("plan", "missing", "unknown"),
                                ("apply", "created", "ensured"), ("plan", "exists", "unknown")]:
        assert statuses(run(stack, tmp_path, verb, topology())) == {
            ("exchange", "orders"): status, ("queue", "billing"): status, ("queue", "billing.dead"): status,
            ("exchange", "billing.dead"): status, ("binding", "billing"): bound, ("binding", "billing.dead"): bound}
    for argument in ("quorum", "reject-publish", "at-least-once", "billing.dead"):
        assert f'<<"{argument}">>' in arguments_of(stack, "billing")


def test_every_option_reaches_the_broker(stack, tmp_path):
    run(stack, tmp_path, "apply", topology('type = "classic"; ttl = "90s"; max_length = 7; priority = 5; '
                                           'single_active_consumer = true; dead_letter = "graveyard";'))
    for argument in ('ttl">>,signedint,90000', 'length">>,signedint,7', 'priority">>,signedint,5',
                     'consumer">>,bool,true', "graveyard"):
        assert argument in arguments_of(stack, "billing")


def test_a_conflict_is_reported_and_nothing_is_deleted(stack, tmp_path):
    stack.broker.queue("billing", kind="classic")
    relay = stack.relay(topology())
    assert "inequivalent arg" in relay.wait_for("topology_conflict")["reason"]
    stack.wait_for_state(stack.enqueue("order.paid", exchange="orders"), "published")
    for verb in ("plan", "apply"):
        assert statuses(run(stack, tmp_path, verb, topology(), expect=EXIT_BAD_INPUT))["queue", "billing"] == "conflict"
    assert "topology: PRECONDITION_FAILED" in stack.cli("doctor", "-c", tmp_path / "conf", expect=1).stdout
    assert stack.broker.depth("billing") == 1


@pytest.mark.parametrize("config, complaint", [
    (topology('type = "classic"; delivery_limit = 3;'),
     "conf:3: topology.queues: a classic queue would ignore delivery_limit"),
    (topology("max_lenght = 3;"), "did you mean max_length?"),
    (topology('type = "existing"; ttl = "1s";'), "only watched"),
    (topology('single_active_consumer = "yes";'), "expected true or false"),
    (topology(exchanges='{ name = "orders"; type = "direct"; }'),
     "conf:4: topology.bindings: a direct exchange needs an exact"),
    (topology(exchanges='{ name = "orders"; alternate = "other"; }'), "not in topology.exchanges"),
    (topology(exchanges='{ name = "orders"; }, { name = "billing.dead"; }'), "for dead letters"),
    (topology(exchanges='"orders"'), "expected a list of groups"),
    (topology().replace('queue = "billing"', 'queue = "biling"'), "not in topology.queues"),
])
def test_an_option_that_would_be_ignored_is_an_error(stack, tmp_path, config, complaint):
    assert complaint in run(stack, tmp_path, "plan", config, expect=EXIT_CONFIG).stderr


def test_priority_on_a_quorum_queue_needs_a_broker_that_honours_it(stack, tmp_path):
    honoured = not stack.rabbitmq.eval("rabbit_misc:version()").startswith('"3.')
    result = run(stack, tmp_path, "apply", topology("priority = 5;"), expect=0 if honoured else EXIT_CONFIG)
    assert honoured or "ignores priority before RabbitMQ 4.0" in result.stderr


def test_the_topology_is_declared_again_on_reconnect(stack):
    relay = stack.relay(topology())
    relay.wait_for("broker_connected")
    wait_until(lambda: stack.sql("SELECT true FROM outbox.queues WHERE depth = 0"))
    with stack.broker.channel() as channel:
        channel.queue_delete("billing")
        channel.exchange_delete("orders")
    wait_until(
        lambda: "does not exist" in (stack.one("SELECT detail FROM outbox.health WHERE \"check\" = 'queues'") or ""))
    stack.rabbitmq.ctl("close_all_connections", "--vhost", stack.name, "for the test")
    relay.wait_for("broker_connected", 2)
    message_id = stack.enqueue("order.paid", exchange="orders")
    assert stack.received_ids(1, "billing") == [message_id]


def test_an_alternate_exchange_takes_what_is_unroutable(stack):
    stack.relay(topology(exchanges='{ name = "orders"; alternate = "rest"; }, { name = "rest"; }'),
                wait_for="broker_connected")
    stack.broker.queue("q", "rest")
    message_id = stack.enqueue("unbound", exchange="orders")
    assert stack.received_ids(1) == [message_id]


def test_shards_share_the_keys_and_keep_each_in_order(stack):
    stack.relay(topology("shards = 4;"))
    stack.load(2000, "'order.paid'", key="mod(n, 100)", exchange="'orders'")
    stack.wait_for_states(published=2000)
    shards_of, numbers_of = defaultdict(set), defaultdict(list)
    for shard in range(4):
        messages = stack.broker.take(f"billing.{shard}")
        assert len(messages) > 250 and {message.routing_key for message in messages} == {"order.paid"}
        for message in messages:
            shards_of[message.properties.headers["x-ordering-key"]].add(shard)
            numbers_of[message.properties.headers["x-ordering-key"]].append(json.loads(message.body)["n"])
    assert all(len(shards) == 1 for shards in shards_of.values())
    assert all(numbers == sorted(numbers) and len(numbers) == 20 for numbers in numbers_of.values())

    with stack.broker.channel() as channel:
        channel.basic_publish("orders", "order.paid", b"from another publisher")
    assert stack.broker.take("billing.0", 1)[0].body == b"from another publisher"


def test_a_deep_queue_warns_and_holds_back_only_its_own_events(stack):
    stack.relay(topology("warn_depth = 5; hold_depth = 20;"), wait_for="broker_connected")
    stack.broker.queue("q", "orders", "other")
    sent = stack.load(10, "'order.paid'", key="'k'", exchange="'orders'")
    seen = "SELECT depth, consumers, held FROM outbox.queues WHERE name = 'billing'"
    wait_until(lambda: stack.sql(seen) == [(10, 0, False)])
    assert stack.sql("SELECT level, value FROM outbox.health WHERE \"check\" = 'queues'") == [("warning", 10)]

    sent += stack.load(10, "'order.paid'", key="'k'", exchange="'orders'")
    wait_until(lambda: stack.one("SELECT held FROM outbox.queues WHERE name = 'billing'"))
    sent += stack.load(10, "'order.paid'", key="'k'", exchange="'orders'")
    stack.wait_for_state(stack.enqueue("other", exchange="orders"), "published")
    assert stack.sql("SELECT events, hold FROM outbox.backlog") == [(10, "full")]
    assert stack.received_ids(20, "billing") + stack.received_ids(10, "billing") == sent
    assert stack.sql("SELECT * FROM outbox.attempt") == []


@pytest.mark.parametrize("kind", ["quorum", "classic"])
def test_a_hold_stays_while_its_queue_does_not_answer(stack, kind):
    stack.relay(topology(f'type = "{kind}"; hold_depth = 20;'), wait_for="broker_connected",
                broker_connect_timeout="1s")
    sent = stack.load(20, "'order.paid'", exchange="'orders'")
    hold = wait_until(lambda: stack.sql("SELECT id FROM outbox.hold"))
    sent += stack.load(10, "'order.paid'", exchange="'orders'")
    with stack.withholding_confirms("billing"):
        stack.wait_for_finding("queues", "'billing' does not answer, and its events are held back")
        assert stack.sql("SELECT id FROM outbox.hold WHERE NOT lifted") == hold
    assert sorted(stack.received_ids(20, "billing") + stack.received_ids(10, "billing")) == sorted(sent)


def test_a_hold_ends_when_the_settings_no_longer_ask_for_it(stack):
    relay = stack.relay(topology("hold_depth = 1;"))
    stack.enqueue("order.paid", exchange="orders")
    wait_until(lambda: stack.sql("SELECT id FROM outbox.hold"))
    held = stack.enqueue("order.paid", exchange="orders")
    relay.stop()
    stack.relay(topology())
    stack.wait_for_state(held, "published")


def test_a_dead_letter_queue_from_before_rabbitmq_4_is_no_conflict(stack, tmp_path):
    stack.broker.queue("billing.dead")
    assert statuses(run(stack, tmp_path, "apply", topology()))["queue", "billing.dead"] == "exists"


def test_someone_elses_exchange_with_the_dead_letter_queues_name_gets_no_bindings(stack, tmp_path):
    stack.broker.exchange("billing.dead")
    found = statuses(run(stack, tmp_path, "apply", topology(), expect=EXIT_BAD_INPUT))
    assert (found["exchange", "billing.dead"], found["binding", "billing.dead"]) == ("conflict", "skipped")
    with stack.broker.channel() as channel:
        channel.confirm_delivery()
        with pytest.raises(pika.exceptions.UnroutableError):
            channel.basic_publish("billing.dead", "billing", b"", mandatory=True)


def new_user(stack, **permissions):
    """Returns the user's URL."""
    stack.rabbitmq.eval(f'ok = rabbit_auth_backend_internal:add_user(<<"{stack.name}">>, <<"secret">>, <<"test">>)')
    stack.permit(stack.name, **permissions)
    return stack.rabbitmq.url(stack.name, stack.name, "secret")


def documented_user(stack):
    command = re.search(r"set_permissions.* '(.*)' '(.*)' '(.*)'", (ROOT / "docs" / "deployment.md").read_text())
    return new_user(stack, configure=command[1], write=command[2], read=command[3])


def reject_one(stack, queue):
    with stack.broker.channel() as channel:
        method, _, _ = wait_until(lambda: (got := channel.basic_get(queue))[0] and got)
        channel.basic_reject(method.delivery_tag, requeue=False)


@pytest.mark.parametrize("declared_by", ["this release", "0.1.0", "someone else"])
def test_the_documented_permissions_suffice_to_declare_and_re_drive_and_open_no_other_queue(
        stack, tmp_path, declared_by):
    config = topology()
    if declared_by == "0.1.0":
        run(stack, tmp_path, "apply", config, program=RELEASED)
    elif declared_by == "someone else":
        config = topology('type = "existing"; dead_letter = "billing.dead";')
        stack.broker.queue("billing.dead")
        stack.broker.queue("billing",
                           arguments={"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "billing.dead"})
    url = documented_user(stack)
    run(stack, tmp_path, "apply", config, env={"OUTBOX_BROKER_URL": url})
    relay = stack.relay(config, broker_url=url, dead_letters_queues="billing.dead", retry_delays="10ms")
    message_id = stack.enqueue("order.paid", exchange="orders")
    reject_one(stack, "billing")
    assert stack.received_ids(1, "billing") == [message_id]
    assert "ACCESS_REFUSED" not in relay.log() and not relay.logged("topology_conflict")

    with pytest.raises(pika.exceptions.ChannelClosedByBroker, match="ACCESS_REFUSED"):
        with Client(url).channel() as channel:
            channel.confirm_delivery()
            channel.basic_publish("", "q", b"")


def test_the_documented_permissions_suffice_for_shards_and_an_inbox(stack):
    relay = stack.relay(topology("shards = 2;"), broker_url=documented_user(stack), inbox_queues="billing.0,billing.1")
    stack.load(20, "'order.paid'", exchange="'orders'")
    wait_until(lambda: stack.one("SELECT count(*) FROM inbox.message") == 20)
    assert "ACCESS_REFUSED" not in relay.log()


def test_a_real_conflict_with_a_queue_from_0_1_0_names_what_differs(stack, tmp_path):
    run(stack, tmp_path, "apply", topology("max_length = 5;"), program=RELEASED)
    result = run(stack, tmp_path, "plan", topology("max_length = 6;"), expect=EXIT_BAD_INPUT)
    assert "inequivalent arg 'x-max-length'" in result.stdout


def test_a_refusal_is_called_a_refusal(stack, tmp_path):
    stack.broker.exchange("orders")
    env = {"OUTBOX_BROKER_URL": new_user(stack, configure="^$", read="^$")}
    result = run(stack, tmp_path, "apply", topology(), env=env, expect=EXIT_DENIED)
    assert statuses(result)["queue", "billing"] == "refused" and "conflict" not in result.stdout + result.stderr
    assert "permissions" in result.stderr and "new name" not in result.stderr

    relay = stack.relay(topology(), broker_url=env["OUTBOX_BROKER_URL"], inbox_queues="q")
    relay.wait_for("topology_refused")
    assert "permissions" in stack.wait_for_finding("consuming", "'q' cannot be consumed: ACCESS_REFUSED")["advice"]
    findings = stack.cli("doctor", "-c", tmp_path / "conf", env=env, expect=2).stdout
    assert "topology: ACCESS_REFUSED" in findings and "new name" not in findings


@pytest.mark.parametrize("missing, settings, advice, command", [
    ("billing", {"inbox_queues": "billing"}, 'name each in its place: "billing.0", "billing.1".', None),
    ("biling", {"inbox_queues": "biling"}, "correct its name", None),
    ("biling.dead", {"dead_letters_queues": "biling.dead"}, "correct its name", None),
    ("billing.1", {}, "Declare it", "outbox-relay topology apply"),
    ("billing.dead", {}, "Declare it", "outbox-relay topology apply"),
])
def test_topology_apply_is_advised_only_for_a_queue_that_it_creates(stack, missing, settings, advice, command):
    stack.relay(topology("shards = 2;"), **settings)
    wait_until(lambda: stack.sql("SELECT true FROM outbox.queues WHERE depth = 0"))
    with stack.broker.channel() as channel:
        channel.queue_delete(missing)
    found = stack.wait_for_finding("queues", f"'{missing}' does not exist")
    assert advice in found["advice"] and found["command"] == command
