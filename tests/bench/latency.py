"""Time each event from just before its commit until an independent consumer has it."""
import contextlib
import json
import multiprocessing
import random
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import pika

from bench.contenders import Contender, Process, Relay, insert_sql
from bench.figures import Figures
from bench.stage import Stage, connect_broker
from bench.workload import QUEUE, Workload
from support.wait import wait_until

RATE = 200
CROWD_QUEUE = "crowd"

ENQUEUE = f"SELECT outbox.enqueue('', '{QUEUE}', %s::json, ordering_key => %s::text)"
INSERT = "INSERT INTO outbox (payload, key) VALUES (%s, %s)"


class DualWrite(Contender):
    """The writer commits a row and then publishes by itself, which no relay can beat by much."""

    def prepare(self) -> None:
        """The writer is all there is."""

    def load(self, stage: Stage, workload: Workload) -> None:
        stage.execute("CREATE TABLE outbox (id bigserial PRIMARY KEY, key text, payload text)")

    def start(self, stage: Stage, workload: Workload) -> Process:
        return stage.workspace.spawn(["sleep", "infinity"], "sleep.log")


@dataclass(frozen=True)
class BurdenedRelay(Relay):
    """A relay for which `burden` is in force while it is timed."""

    burden: Callable[[Stage], contextlib.AbstractContextManager[None]] = lambda stage: contextlib.nullcontext()


def write(stage: Stage, contender: Contender, workload: Workload) -> None:
    chance = random.Random(1)
    with stage.connect() as database, connect_broker(stage.broker_url) as amqp:
        channel = amqp.channel()
        for n in range(workload.count):
            time.sleep(chance.expovariate(RATE))
            body = json.dumps({"at": time.monotonic(), "pad": "x" * (workload.bytes - 36)})
            database.execute(ENQUEUE if isinstance(contender, Relay) else INSERT, [body, str(n % workload.keys)])
            if isinstance(contender, DualWrite):
                channel.basic_publish("", QUEUE, body, pika.BasicProperties(delivery_mode=2), mandatory=True)


def delays_ms(stage: Stage, contender: Contender, workload: Workload) -> list[float]:
    writer = multiprocessing.get_context("fork").Process(target=write, args=(stage, contender, workload), daemon=True)
    writer.start()
    delays: list[float] = []
    stage.channel.basic_qos(prefetch_count=1000)
    for method, _, body in stage.channel.consume(QUEUE, inactivity_timeout=60):
        if method is None:
            raise RuntimeError(f"{contender.label}: only {len(delays):,} of {workload.count:,} events arrived")
        delays.append((time.monotonic() - json.loads(body)["at"]) * 1000)
        if len(delays) == workload.count:
            break
        if len(delays) % 100 == 0:
            stage.channel.basic_ack(method.delivery_tag, multiple=True)
    stage.channel.cancel()
    writer.join()
    return delays


def latency(stage: Stage, contender: Contender, workload: Workload) -> Figures:
    """The percentiles leave out the first tenth, which covers start-up. The worst case leaves out nothing."""
    with contextlib.ExitStack() as during:
        if isinstance(contender, Relay):
            contender.start_idle(stage, workload)
        else:
            contender.load(stage, replace(workload, count=0))
            contender.start(stage, workload)
        if isinstance(contender, BurdenedRelay):
            during.enter_context(stage.queue(CROWD_QUEUE))
            during.enter_context(contender.burden(stage))
        delays = delays_ms(stage, contender, workload)
    steady = sorted(delays[len(delays) // 10:])
    return {"p50_ms": steady[len(steady) // 2], "p99_ms": steady[len(steady) * 99 // 100], "worst_ms": max(delays)}


def settle_a_million(stage: Stage) -> None:
    """One transaction in a hundred is rolled back, as an application's are, and leaves a gap among the ids."""
    statement = insert_sql(Workload(100), f"'', '{CROWD_QUEUE}', key")
    with stage.connect() as database:
        database.execute(f"""DO $$ BEGIN FOR round IN 1..10000 LOOP
                                 {statement}; COMMIT;
                                 PERFORM outbox.enqueue('', '{CROWD_QUEUE}', '{{}}'::json); ROLLBACK;
                             END LOOP; END $$""")
    wait_until(lambda: stage.queue_depth(CROWD_QUEUE) >= 1_000_000, "a million events to be published", timeout=1800)
    stage.channel.queue_purge(CROWD_QUEUE)
    stage.execute("CHECKPOINT")


@contextlib.contextmanager
def old_snapshot(stage: Stage) -> Iterator[None]:
    with stage.connect() as holder:
        holder.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
        holder.execute("SELECT 1")
        settle_a_million(stage)
        yield


@contextlib.contextmanager
def open_writer(stage: Stage) -> Iterator[None]:
    with stage.connect(autocommit=False) as holder:
        holder.execute(f"SELECT outbox.enqueue('', '{CROWD_QUEUE}', '{{}}'::json)")
        settle_a_million(stage)
        yield


@contextlib.contextmanager
def hot_key(stage: Stage) -> Iterator[None]:
    stage.execute(insert_sql(Workload(100_000, keys=1), f"'', '{CROWD_QUEUE}', 'hot'"))
    yield


@contextlib.contextmanager
def blocked_key(stage: Stage) -> Iterator[None]:
    route = f"'', CASE n WHEN 1 THEN 'nowhere' ELSE '{CROWD_QUEUE}' END, 'blocked'"
    stage.execute(insert_sql(Workload(100_000, keys=1), route))
    yield


@contextlib.contextmanager
def million_for_later(stage: Stage) -> Iterator[None]:
    stage.execute(insert_sql(Workload(1_000_000), f"'', '{CROWD_QUEUE}', key", "now() + interval '1 day'"))
    yield
