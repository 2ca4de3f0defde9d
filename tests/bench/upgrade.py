"""How long a writer is held while `migrate` upgrades a large database of the first release."""
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from bench.contenders import RELEASED, Relay, Released
from bench.figures import Figures
from bench.stage import Stage
from bench.workload import QUEUE, Workload

USUAL_S = 2
PAUSE_S = 0.002

# The first release's tables, from the oldest events to the newest, with the values of their own columns.
TABLES = (
    ("history", "settled_at, outcome, settled_by,", "clock_timestamp(), 'published', 'relay',"),
    ("review", "review_since, source, cause, last_error,", "now(), 'outbox', 'unroutable', 'NO_ROUTE',"),
    ("waiting", "kind,", "'follower',"),
    ("event", "", ""),
)


@dataclass(frozen=True)
class Upgrade(Relay):
    backlog_share: float = 0  # the rows in each of event, waiting and review, for each row in history

    def prepare(self) -> None:
        super().prepare()
        Released(RELEASED).prepare()


def fill(stage: Stage, history: Workload, backlog: Workload) -> None:
    Released(RELEASED).migrate(stage)
    for table, columns, values in TABLES:
        workload = history if table == "history" else backlog
        stage.execute(f"""
            INSERT INTO outbox.{table} ({columns} id, enqueued_at, size, attempts, excused_attempts, message_id,
                                        exchange, routing_key, ordering_key, payload) OVERRIDING SYSTEM VALUE
            SELECT {values} nextval('outbox.event_id_seq'), now(), {workload.bytes}, 0, 0,
                   outbox.new_message_id(clock_timestamp()), '', '{QUEUE}', key, payload::json
            FROM ({workload.query()}) e""")
    stage.execute("VACUUM ANALYZE", "CHECKPOINT")


def slowest_enqueue_ms(stage: Stage, is_over: Callable[[], bool]) -> float:
    slowest_s = 0.0
    with stage.connect() as writer:
        while not is_over():
            started = time.monotonic()
            writer.execute(f"SELECT outbox.enqueue('', '{QUEUE}', '{{}}'::json)")
            slowest_s = max(slowest_s, time.monotonic() - started)
            time.sleep(PAUSE_S)
    return slowest_s * 1000


def upgrade(stage: Stage, relay: Upgrade, workload: Workload) -> Figures:
    fill(stage, workload, replace(workload, count=int(workload.count * relay.backlog_share)))
    started = time.monotonic() + USUAL_S
    usual_ms = slowest_enqueue_ms(stage, lambda: time.monotonic() > started)
    with ThreadPoolExecutor() as pool:
        migration = pool.submit(relay.migrate, stage)
        held_ms = slowest_enqueue_ms(stage, migration.done)
        migration.result()
    return {"held_ms": held_ms, "usual_ms": usual_ms, "elapsed_s": time.monotonic() - started}
