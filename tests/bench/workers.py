"""What the inbox costs its workers."""
import time
from dataclasses import replace
from typing import Any

import pika
import psycopg

from bench.contenders import Relay
from bench.figures import Figures
from bench.intake import fill_queue
from bench.stage import Stage
from bench.usage import backend_cpu_us
from bench.workload import QUEUE, Workload

ISOLATION_LEVELS = ("READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE")
SINGLE_SHARE = 0.1


def fill_inbox(stage: Stage, relay: Relay, workload: Workload, *later_keys: str) -> None:
    fill_queue(stage, workload)
    for key in later_keys:
        stage.channel.basic_publish("", QUEUE, b"{}", pika.BasicProperties(headers={"x-ordering-key": key}))
    relay.work_until(stage, f"count(*) = {workload.count + len(later_keys)} FROM inbox.message", INBOX_QUEUES=QUEUE)


def work_off(worker: psycopg.Connection[Any], count: int, at_a_time: int = 100) -> None:
    while count > 0:
        taken = worker.execute("SELECT id, attempt FROM inbox.take(%s, %s)", [QUEUE, min(at_a_time, count)]).fetchall()
        if not taken:
            raise RuntimeError(f"inbox.take gave nothing, with {count:,} messages to go")
        worker.execute("SELECT inbox.complete(id, n) FROM unnest(%s::bigint[], %s::integer[]) AS t (id, n)",
                       [list(column) for column in zip(*taken)])
        count -= len(taken)


def take_and_complete(stage: Stage, relay: Relay, workload: Workload) -> Figures:
    singles = max(1, int(workload.count * SINGLE_SHARE))
    batched = workload.count - singles
    relay.migrate(stage)
    fill_inbox(stage, relay, workload)
    with stage.connect() as worker:
        started, at_start = time.monotonic(), backend_cpu_us(worker)
        work_off(worker, batched)
        elapsed_s, after_batches = time.monotonic() - started, backend_cpu_us(worker)
        work_off(worker, singles, at_a_time=1)
        return {"elapsed_us": elapsed_s * 1e6 / batched, "cpu_us": (after_batches - at_start) / batched,
                "single_cpu_us": (backend_cpu_us(worker) - after_batches) / singles}


def take_behind_hot_key(stage: Stage, relay: Relay, workload: Workload) -> Figures:
    """The slowest of three calls: for the hot key's first message, for the other key's, and for nothing.

    Each level rolls its calls back, so that it leaves the next no less to do.
    """
    figures = {}
    relay.migrate(stage)
    fill_inbox(stage, relay, replace(workload, keys=1), "other")
    with stage.connect() as worker:
        worker.execute("SELECT FROM inbox.take('another queue')")  # a worker's session has its plans already
        for level in ISOLATION_LEVELS:
            worker.execute(f"BEGIN ISOLATION LEVEL {level}")
            times, keys = [], []
            for _ in range(3):
                started = time.monotonic()
                keys += worker.execute("SELECT ordering_key FROM inbox.take(%s)", [QUEUE]).fetchall()
                times.append((time.monotonic() - started) * 1000)
            worker.execute("ROLLBACK")
            if sorted(keys) != [("0",), ("other",)]:
                raise RuntimeError(f"inbox.take gave the keys {keys} under {level}")
            figures[level] = max(times)
    return figures
