"""The consumer's side, while things break."""
import contextlib
import json
import multiprocessing
import os
import random
import signal
import threading

import psycopg
import pytest

from support.proxy import Proxy
from support.servers import RabbitMQ
from support.stack import Database, Stack
from support.wait import wait_until

ACCOUNTS, TRANSFERS = 20, 3000

TOPOLOGY = """topology = { exchanges = ( { name = "bank"; } ); queues = ( { name = "credits"; %s } );
                           bindings = ( { exchange = "bank"; queue = "credits"; } ); };"""


def test_a_consumer_killed_between_commit_and_ack_leaves_one_row(stack):
    stack.sql("CREATE TABLE effect (message_id text)")
    stack.enqueue()
    stack.relay()
    for acks in (False, True):
        with stack.broker.channel() as channel:
            method, properties, _ = wait_until(lambda: (got := channel.basic_get("q"))[0] and got)
            stack.sql("INSERT INTO effect SELECT %(id)s WHERE inbox.first_time('c', %(id)s)",
                      {"id": properties.message_id})
            if acks:
                channel.basic_ack(method.delivery_tag)
    assert stack.one("SELECT count(*) FROM effect") == 1 and stack.broker.depth("q") == 0


def test_a_relay_killed_between_commit_and_ack_leaves_one_row(stack):
    with Proxy(stack.rabbitmq.port) as proxy:
        relay = stack.relay(inbox_queues="q", broker_url=proxy.url(stack.broker.url), wait_for="consuming")
        blocker = stack.connect()
        blocker.execute("LOCK inbox.message")
        stack.enqueue()
        wait_until(
            lambda: stack.one("SELECT true FROM pg_locks WHERE relation = 'inbox.message'::regclass AND NOT granted"))
        proxy.silence()
        blocker.commit()
        wait_until(lambda: stack.one("SELECT count(*) FROM inbox.message"))
        relay.kill()
    wait_until(lambda: stack.broker.depth("q"))
    relay = stack.relay(inbox_queues="q")
    last = stack.enqueue()
    wait_until(lambda: stack.one("SELECT true FROM inbox.message WHERE message_id = %s", [last]))
    relay.stop()
    assert stack.one("SELECT count(*) FROM inbox.message") == 2 and stack.broker.depth("q") == 0


def test_a_poison_message_costs_its_prefetched_neighbours_nothing(stack):
    sent = stack.load(200, exchange="'bank'")
    stack.relay(TOPOLOGY % "delivery_limit = 1;", inbox_queues="credits", retry_delays="10ms")

    def work():
        for id, attempt, message_id in stack.sql("SELECT id, attempt, message_id FROM inbox.take('credits', 50)"):
            stack.sql(f"SELECT inbox.fail({id}, {attempt}, 'poison')" if message_id == sent[100]
                      else f"SELECT inbox.complete({id}, {attempt})")
        return stack.sql("SELECT (SELECT count(*) FROM inbox.message), state FROM inbox.pending") == [(200, "review")]

    wait_until(work)
    assert stack.sql("SELECT message_id, source FROM outbox.review") == [(sent[100], "inbox")]


def credit_accounts(url):
    """A worker. `disorder` counts the transfers that come twice, or before an earlier one."""
    with psycopg.connect(url, autocommit=True) as database:
        while True:
            batch = database.execute("SELECT id, attempt, payload FROM inbox.take('credits', 5, '1 second')").fetchall()
            for id, attempt, payload in batch:
                with contextlib.suppress(psycopg.errors.ObjectNotInPrerequisiteState), database.transaction():
                    database.execute("SELECT inbox.complete(%s, %s)", [id, attempt])
                    database.execute("UPDATE account SET balance = balance + %(amount)s, applied = applied + 1, "
                                     "disorder = disorder + (applied + 1 <> %(number)s)::int WHERE id = %(account)s",
                                     json.loads(payload))
            if not batch:
                database.execute("SELECT pg_sleep(0.02)")


@pytest.mark.timeout(400)
def test_money_moves_exactly_once_while_everything_is_killed(postgres):
    seed = int(os.environ.get("TEST_SEED") or random.randrange(2**32))
    print(f"TEST_SEED={seed}")
    chance = random.Random(seed)
    with RabbitMQ() as rabbitmq, Stack(postgres, rabbitmq) as a, Database(postgres) as b:
        b.cli("migrate")
        for bank, balance in ((a, 10**9), (b, 0)):
            bank.sql(f"CREATE TABLE account AS SELECT id, {balance}::bigint AS balance, 0 AS applied, 0 AS disorder "
                     f"FROM generate_series(1, {ACCOUNTS}) id; ALTER TABLE account ADD PRIMARY KEY (id)")

        def start_worker():
            worker = multiprocessing.get_context("fork").Process(target=credit_accounts,
                                                                 args=[b.env["OUTBOX_DATABASE_URL"]], daemon=True)
            worker.start()
            return worker

        starters = [lambda: a.relay(TOPOLOGY.replace("%s", 'type = "existing";'), wait_for=None).process,
                    lambda: a.relay(TOPOLOGY % "delivery_limit = 1000;", inbox_queues="credits", wait_for=None,
                                    database_url=b.env["OUTBOX_DATABASE_URL"]).process,
                    start_worker, start_worker]
        a.relay(TOPOLOGY % "delivery_limit = 1000;", wait_for="broker_connected").stop()
        running = [start() for start in starters]
        finished = threading.Event()

        def debit(connection):
            amounts = random.Random(seed)
            while not finished.is_set():
                with connection.transaction(force_rollback=amounts.random() < 0.1):
                    connection.execute("""
                        WITH debited AS (UPDATE account SET balance = balance - %(amount)s, applied = applied + 1
                                         WHERE id = %(account)s RETURNING *)
                        SELECT outbox.enqueue('bank', 'credit', json_build_object(
                            'account', id, 'number', applied, 'amount', %(amount)s), ordering_key => id),
                            pg_sleep(0.004)
                        FROM debited""", {"amount": amounts.randrange(1, 1000),
                                          "account": amounts.randrange(1, ACCOUNTS + 1)})

        def credited():
            return b.one("SELECT sum(applied) FROM account")

        writer = threading.Thread(target=debit, args=[a.connect(autocommit=True)])
        writer.start()
        try:
            victims = [*range(len(running))] * 5 + ["broker"] * 2
            for victim in chance.sample(victims, len(victims)):
                goal = credited() + chance.randrange(20, 2 * TRANSFERS // len(victims))
                wait_until(lambda: credited() >= goal, "money to move", timeout=90)
                if victim == "broker":
                    rabbitmq.kill()
                    rabbitmq.start()
                else:
                    os.kill(running[victim].pid, signal.SIGKILL)
                    (running[victim].join if victim > 1 else running[victim].wait)()
                    running[victim] = starters[victim]()
            finished.set()
            writer.join()
            wait_until(lambda: credited() >= a.one("SELECT sum(applied) FROM account")
                       and not a.sql("SELECT true FROM outbox.backlog")
                       and not b.sql("SELECT true FROM inbox.pending"), "the last transfers", timeout=120)
        finally:
            finished.set()
            for process in running:
                process.kill()

        assert b.sql("SELECT id, balance, applied, disorder FROM account ORDER BY id") == a.sql(
            "SELECT id, 1000000000 - balance, applied, 0 FROM account ORDER BY id")
        assert b.states() == {} and set(a.states()) == {"published"}
