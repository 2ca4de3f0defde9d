import json
from collections import defaultdict

import pytest

from support.wait import wait_until

EXIT_BAD_INPUT, EXIT_CONFIG = 65, 78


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
            ("binding", "billing"): bound}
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
    wait_until(lambda: stack.sql("SELECT true FROM outbox.queues"))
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
