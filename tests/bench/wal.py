"""The WAL that an event costs over its whole life, beside that of a row in a bare outbox table.

Each run has a server of its own, with the stock wal_level. Its one checkpoint comes before retention, which in
service follows delivery by days, and so pays for a full image of each page that it changes.
"""
import time
from collections.abc import Callable
from dataclasses import replace

from bench.calls import ROWS_PER_COMMIT
from bench.contenders import Contender, Relay
from bench.figures import Figures
from bench.stage import Stage
from bench.workload import QUEUE, Workload

SETTINGS = {"shared_buffers": "512MB", "max_wal_size": "64GB", "checkpoint_timeout": "1d"}
FIGURES = {"bytes": "bytes in all", "delivered": "until delivered", "retention": "vacuum and retention"}
TRICKLE_PAUSE_S = 0.005

# Takes the workload from the table `input` to the point where every event has been delivered.
Life = Callable[[Stage, Contender, Workload], None]


def write_sql(contender: Contender, rows_sql: str) -> str:
    if isinstance(contender, Relay):
        return f"SELECT outbox.enqueue('', '{QUEUE}', payload, ordering_key => key) FROM input WHERE {rows_sql}"
    return f"""INSERT INTO bare (exchange, routing_key, ordering_key, payload)
               SELECT '', '{QUEUE}', key, payload FROM input WHERE {rows_sql}"""


def in_batches(stage: Stage, contender: Contender, workload: Workload) -> None:
    batches = [f"BETWEEN {low} AND {low + ROWS_PER_COMMIT - 1}"
               for low in range(1, workload.count + 1, ROWS_PER_COMMIT)]
    stage.execute(*(write_sql(contender, f"n {batch}") for batch in batches))
    if isinstance(contender, Relay):
        contender.work_off(stage)
    else:
        stage.execute(*(f"DELETE FROM bare WHERE id {batch}" for batch in batches))


def one_at_a_time(stage: Stage, contender: Contender, workload: Workload) -> None:
    process = contender.start_idle(stage, workload) if isinstance(contender, Relay) else None
    with stage.connect() as database:
        for n in range(1, workload.count + 1):
            database.execute(write_sql(contender, f"n = {n}"))
            if process:
                time.sleep(TRICKLE_PAUSE_S)
            else:
                database.execute(f"DELETE FROM bare WHERE id = {n}")
    if process and isinstance(contender, Relay):
        process.terminate()
        process.wait()
        contender.work_off(stage)


def require_incompressible(stage: Stage, workload: Workload) -> None:
    for method in stage.one("SELECT enumvals FROM pg_settings WHERE name = 'default_toast_compression'"):
        stage.execute(f"CREATE TABLE probe_{method} (payload text COMPRESSION {method})",
                      f"INSERT INTO probe_{method} {workload.sample_query()}")
        if stage.one(f"SELECT pg_column_compression(payload) FROM probe_{method}"):
            raise RuntimeError(f"{method} compresses the payloads")


def measure(life: Life, shared: Stage, contender: Contender, workload: Workload) -> Figures:
    def position() -> float:
        return float(stage.one("SELECT pg_current_wal_insert_lsn() - '0/0'")) / workload.count

    with shared.on_own_server(SETTINGS) as stage:
        require_incompressible(stage, workload)
        contender.load(stage, replace(workload, count=0))
        stage.execute(f"CREATE UNLOGGED TABLE input AS SELECT n, key, payload::json FROM ({workload.query()}) e",
                      "ALTER TABLE input ADD PRIMARY KEY (n)", "VACUUM ANALYZE")
        start = position()
        life(stage, contender, workload)
        delivered = position()
        stage.execute("VACUUM")
        if isinstance(contender, Relay):
            stage.execute("CHECKPOINT")
            contender.work_until(stage, f"NOT EXISTS (SELECT FROM {contender.payload_table})", HISTORY_KEEP="1s")
            stage.execute("VACUUM")
            if (arrived := stage.queue_depth()) != workload.count:
                raise RuntimeError(f"{arrived:,} messages arrived for {workload.count:,} events")
        end = position()
    return {"bytes": end - start, "delivered": delivered - start, "retention": end - delivered}
