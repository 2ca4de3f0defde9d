"""However the database fails, the relay spends, loses and reorders no delivery on its way to the inbox."""
import contextlib
import signal
import threading

import pika
import pytest

from support.proxy import Proxy
from support.wait import wait_until

COUNT = 2500  # more than the prefetch
QUICK = {"inbox_queues": "q", "broker_heartbeat": "1s"}


def publish(stack, count=COUNT, pad=0):
    """They have no ids, so the inbox would keep any duplicate."""
    with stack.broker.channel() as channel:
        channel.tx_select()
        for n in range(count):
            channel.basic_publish("", "q", b"%d" % n + b" " * pad, pika.BasicProperties(delivery_mode=2))
        channel.tx_commit()


def stored(stack):
    return stack.one("SELECT count(*) FROM inbox.message")


def assert_intact(stack, count=COUNT, most_returns=0):
    wait_until(lambda: stored(stack) >= count, f"{count} messages in the inbox", timeout=60)
    for relay in stack.relays:
        relay.finish()
    rows = stack.sql("SELECT substring(payload FOR 9), (headers ->> 'x-delivery-count')::int "
                     "FROM inbox.message ORDER BY id")
    assert [int(payload) for payload, _ in rows] == list(range(count))
    assert max(returns or 0 for _, returns in rows) <= most_returns and stack.broker.depth("q") == 0


def consumers(stack):
    with stack.broker.channel() as channel:
        return channel.queue_declare("q", passive=True).method.consumer_count


def wait_until_stalled_for(stack, seconds):
    wait_until(lambda: (found := stack.finding("consuming")) and found["value"] >= seconds, "a finding")
    return stack.finding("consuming")


@contextlib.contextmanager
def locked(stack, mode="SHARE"):
    with stack.connect() as blocker:
        blocker.execute(f"LOCK inbox.message IN {mode} MODE")
        yield blocker


@contextlib.contextmanager
def trigger(stack, body):
    """Runs before each row is stored, for as long as the block lasts."""
    stack.sql(f"""CREATE TABLE public.trouble AS SELECT;
                  CREATE FUNCTION public.trouble() RETURNS trigger LANGUAGE plpgsql AS $$
                  BEGIN IF EXISTS (SELECT FROM public.trouble) THEN {body}; END IF; RETURN NEW; END $$;
                  CREATE TRIGGER trouble BEFORE INSERT ON inbox.message FOR EACH ROW EXECUTE FUNCTION trouble()""")
    yield
    stack.sql("DELETE FROM public.trouble")


def full(stack):
    return trigger(stack, "RAISE disk_full USING MESSAGE = 'No space left on device'")


@contextlib.contextmanager
def impatient_broker(stack):
    """Its consumer_timeout is two and a half seconds, for channels opened meanwhile."""
    names = "[consumer_timeout, channel_tick_interval]"
    before = stack.rabbitmq.eval(f"[{{Name, application:get_env(rabbit, Name, undefined)}} || Name <- {names}]")
    stack.rabbitmq.eval("application:set_env([{rabbit, [{consumer_timeout, 2500}, {channel_tick_interval, 500}]}])")
    try:
        yield
    finally:
        stack.rabbitmq.eval(f"application:set_env([{{rabbit, {before}}}])")


@pytest.mark.parametrize("failure, words", [(locked, "inbox.message is locked by pid"), (full, "No space left")])
def test_an_inbox_that_takes_nothing_outlasts_heartbeats_and_the_consumer_timeout(stack, failure, words):
    with impatient_broker(stack):
        relay = stack.relay(**QUICK, wait_for="consuming")
        with failure(stack):
            publish(stack)
            found = wait_until_stalled_for(stack, 6)
            assert found["level"] == "critical" and words in found["detail"]
            assert words in stack.cli("doctor", expect=2).stdout
        wait_until(lambda: not stack.finding("consuming"))
        assert_intact(stack)
    assert len(relay.logged("consuming")) == 1


def test_what_is_held_is_not_acknowledged(stack):
    relay = stack.relay(**QUICK, wait_for="consuming")
    with trigger(stack, "IF convert_from(NEW.payload, 'UTF8')::int >= 1500 THEN RAISE disk_full; END IF"):
        with locked(stack):
            publish(stack)
            wait_until_stalled_for(stack, 3)
        wait_until(lambda: stored(stack) > 0)
        wait_until_stalled_for(stack, 3)
        relay.kill()
    wait_until(lambda: consumers(stack) == 0)
    numbers = [int(message.body) for message in stack.broker.take("q")]
    assert numbers[0] <= stored(stack) and numbers == list(range(numbers[0], COUNT))


def test_health_names_a_lock_that_keeps_even_readers_out_and_events_go_on(stack):
    relay = stack.relay(**QUICK, wait_for="consuming")
    with locked(stack, "ACCESS EXCLUSIVE") as blocker:
        publish(stack, 1)
        stack.wait_for_finding("consuming", f"inbox.message is locked by pid {blocker.info.backend_pid}")
        stack.broker.queue("other")
        relay.signal(signal.SIGHUP)
        relay.wait_for("reloaded")
        message_id = stack.enqueue("other")
        assert stack.received_ids(1, "other") == [message_id]
    assert_intact(stack, 1)


def test_doctor_names_a_lock_that_keeps_its_own_checks_waiting(db):
    with db.connect() as blocker:
        blocker.execute("LOCK inbox.pending")
        assert f"inbox.pending is locked by pid {blocker.info.backend_pid}" in db.cli("doctor", expect=2).stdout


def test_a_relay_takes_nothing_from_the_broker_for_an_inbox_that_is_locked(stack):
    publish(stack)
    with locked(stack):
        for _ in range(2):
            stack.relay(**QUICK, wait_for="consuming_paused").stop()
    stack.relay(**QUICK)
    assert_intact(stack)


def test_a_stalled_relay_goes_on_reading_so_that_the_broker_does_not_hang_up(stack):
    """The broker would after 30 s of a full socket."""
    stack.relay(**QUICK, wait_for="consuming")
    unread = (f'[N || P <- rabbit_networking:connections(), '
              f'[{{vhost, <<"{stack.name}">>}}, {{send_oct, N}}] <- [rabbit_reader:info(P, [vhost, send_oct])], '
              f'N > 40000000]')
    with locked(stack):
        publish(stack, 400, pad=100_000)
        wait_until(lambda: stack.rabbitmq.eval(unread) != "[]", "the broker to have sent them all")
    assert_intact(stack, 400)


def test_a_database_too_slow_for_a_whole_batch_is_given_smaller_ones(stack):
    publish(stack, 400)
    with trigger(stack, "PERFORM pg_sleep(0.008)"):
        stack.relay(**QUICK, database_timeout="1s")
        wait_until(lambda: stored(stack) > 0)
    wait_until(lambda: stack.one("SELECT count(DISTINCT payload) FROM inbox.message") == 400)
    # A call that timed out may have committed all the same.
    first_copies = stack.sql("SELECT payload FROM inbox.message GROUP BY 1 ORDER BY min(id)")
    assert [int(payload) for payload, in first_copies] == list(range(400))


@contextlib.contextmanager
def gone(stack, proxy):
    stack.as_superuser(f"ALTER ROLE {stack.name} CONNECTION LIMIT 0")
    proxy.cut()
    yield
    stack.as_superuser(f"ALTER ROLE {stack.name} CONNECTION LIMIT -1")


@contextlib.contextmanager
def read_only(stack, proxy):
    stack.as_superuser(f"ALTER ROLE {stack.name} SET default_transaction_read_only = on")
    proxy.cut()
    yield
    stack.as_superuser(f"ALTER ROLE {stack.name} RESET default_transaction_read_only")


@contextlib.contextmanager
def silent(stack, proxy):
    """Calls hang, and then so does each attempt to connect."""
    proxy.silence()
    yield
    proxy.restore()
    proxy.cut()


def hold_a_prefetch(stack, relay):
    """Call it while the inbox takes nothing."""
    publish(stack)
    relay.wait_for("consuming_paused")
    wait_until(lambda: stack.broker.depth("q") == COUNT - 2000)


def outlast_a_mute_client(stack):
    """Returns once the broker has hung up on a client with the relay's heartbeat that sent none."""
    connection = pika.BlockingConnection(pika.URLParameters(stack.broker.url + "?heartbeat=1"))
    connection.channel().queue_declare("mute", exclusive=True)
    lookup = f'element(1, rabbit_amqqueue:lookup(rabbit_misc:r(<<"{stack.name}">>, queue, <<"mute">>)))'
    wait_until(lambda: stack.rabbitmq.eval(lookup) == "error", "the broker to hang up")


@pytest.mark.parametrize("failure", [gone, read_only, silent])
def test_an_outage_that_costs_the_lease_costs_no_delivery(stack, failure):
    with Proxy(stack.postgres.port) as proxy:
        relay = stack.relay(**QUICK, database_url=proxy.url(stack.env["OUTBOX_DATABASE_URL"]), wait_for="consuming")
        with contextlib.ExitStack() as outage:
            with full(stack):
                hold_a_prefetch(stack, relay)
                outage.enter_context(failure(stack, proxy))
            relay.wait_for("database_error")
            outlast_a_mute_client(stack)
        assert_intact(stack)


def test_a_former_leader_stores_what_it_holds_before_its_successor_begins(stack):
    first = stack.relay(**QUICK, wait_for="consuming")
    second = stack.relay(**QUICK, wait_for="standing_by")
    with locked(stack):
        hold_a_prefetch(stack, first)
        stack.sql("UPDATE outbox.lease SET relay_id = (SELECT id FROM outbox.relay WHERE name = %s)", [second.name])
        first.wait_for("standing_by")
        second.wait_for("consuming_paused")
    assert_intact(stack)
    assert second.logged("consuming")


def test_a_leader_that_is_cut_off_from_the_database_hands_its_messages_over_in_order(stack):
    with Proxy(stack.postgres.port) as proxy:
        # With the default heartbeat, waiting alone would take longer than the test does.
        first = stack.relay(inbox_queues="q", database_url=proxy.url(stack.env["OUTBOX_DATABASE_URL"]),
                            wait_for="consuming")
        second = stack.relay(inbox_queues="q", wait_for="standing_by")
        proxy.silence()
        publish(stack)
        second.wait_for("waiting_for_other_consumer")
        second.wait_for("consuming")
        proxy.cut()
        assert "handed back" in first.wait_for("consuming_interrupted")["reason"]
        proxy.restore()
        proxy.cut()
        assert_intact(stack, most_returns=1)


def test_a_consumer_that_stays_is_joined_in_the_end_and_is_a_finding(stack):
    with stack.broker.channel() as channel:
        channel.basic_consume("q", lambda *_: None)
        stack.relay(**QUICK)
        stack.wait_for_finding("consuming", "another consumer has it")
        stack.wait_for_finding("consuming", "'q' has 2 consumers")


@pytest.mark.parametrize("changes", ["nothing", "the queues"])
def test_reloads_hand_nothing_back(stack, changes):
    stack.broker.queue("other")
    configs = ['inbox = { queues = ["q"]; };', 'inbox = { queues = ["other", "q"]; };']
    relay = stack.relay(configs[0], wait_for="consuming")
    count, done = 4 * COUNT, threading.Event()

    def reload_often():
        while not done.wait(0.01):
            if changes == "the queues":
                draft = relay.config_file.with_suffix(".new")
                draft.write_text(configs[len(relay.logged("consuming")) % 3 == 1])
                draft.replace(relay.config_file)
            relay.signal(signal.SIGHUP)

    reloader = threading.Thread(target=reload_often)
    reloader.start()
    try:
        with locked(stack):
            publish(stack, count)
            relay.wait_for("reloaded", len(relay.logged("reloaded")) + 3)
        wait_until(lambda: stored(stack) >= count, timeout=60)
    finally:
        done.set()
        reloader.join()
    assert_intact(stack, count)
    assert (len(relay.logged("consuming")) == 1) == (changes == "nothing")


def test_restarts_hand_nothing_back(stack):
    count = 8 * COUNT
    publish(stack, count)
    for _ in range(3):
        stack.relay(**QUICK, wait_for="consuming").stop()
    stack.relay(**QUICK)
    assert_intact(stack, count)


def test_a_stream_is_refused(stack):
    stack.broker.queue("log", kind="stream")
    relay = stack.relay(inbox_queues="log,q")
    assert "it is a stream" in relay.wait_for("cannot_consume")["reason"]
    assert stack.wait_for_finding("consuming", "'log' cannot be consumed: it is a stream")["level"] == "critical"
    publish(stack, 1)
    assert_intact(stack, 1)


def test_a_report_that_the_database_does_not_take_is_a_finding(stack):
    stack.relay(**QUICK)
    wait_until(lambda: stack.sql("SELECT FROM outbox.queues"))
    with stack.connect() as blocker:
        blocker.execute("LOCK outbox.queue_depth IN SHARE MODE")
        stack.wait_for_finding("consuming", "has not reported on its queues")


def test_the_workers_retry_policy_comes_back_when_its_table_is_emptied(stack):
    stack.relay(**QUICK, retry_delays="1s,2s", wait_for="consuming")
    stack.sql("TRUNCATE inbox.policy, outbox.queue_depth")
    wait_until(lambda: stack.sql("SELECT queue, delays_ms FROM inbox.policy") == [("q", [1000, 2000])], timeout=5)
