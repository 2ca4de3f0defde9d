"""What the outbox costs the application: the commits of many writers, driven by pgbench."""
import re
from dataclasses import dataclass

from bench.contenders import BareTable, Relay, Released
from bench.figures import Figures
from bench.stage import DATABASE, Stage
from bench.usage import ended_children_cpu_seconds
from bench.workload import QUEUE, Workload
from support.wait import wait_until

WRITERS = 32

# commit_delay makes each flush of the log wait that long, as a slower disk would.
SLOW_DISK = ("commit_delay = 1000", "commit_siblings = 0")

ENQUEUE = f"SELECT outbox.enqueue('', '{QUEUE}', :payload::json, ordering_key => :key::integer)"
INSERT = f"INSERT INTO {{}} (exchange, routing_key, ordering_key, payload) VALUES ('', '{QUEUE}', :key, :payload)"

ORDERS = "CREATE TABLE orders (id bigserial PRIMARY KEY, customer integer, amount numeric, placed_at timestamptz)"
PLACE_ORDER = "INSERT INTO orders (customer, amount, placed_at) VALUES (:key, 19.99, now())"


@dataclass(frozen=True)
class Writers(Relay):
    statement: str = ENQUEUE
    relay_runs: bool = True


class ReleasedWriters(Writers, Released):
    pass


def pgbench(stage: Stage, workload: Workload, clients: int, *statements: str) -> float:
    """Return the commits per second."""
    script = stage.workspace.directory / "script.sql"
    script.write_text(f"\\set key random(1, {workload.keys})\n" + "".join(f"{each};\n" for each in statements))
    report = stage.workspace.run(
        [stage.servers.postgres.bindir / "pgbench", "--no-vacuum", "--protocol=prepared", f"--client={clients}",
         f"--transactions={workload.count // clients}", f"--file={script}",
         f"--define=payload={stage.one(workload.sample_query())}", stage.database_url], timeout=600)
    return float(re.findall(r"tps = ([\d.]+)", report)[0])


def commit(stage: Stage, writers: Writers, workload: Workload) -> Figures:
    stage.execute(BareTable.definition, *(f"ALTER DATABASE {DATABASE} SET {setting}" for setting in SLOW_DISK),
                  "CHECKPOINT")
    if writers.relay_runs:
        writers.start_idle(stage, workload)
    else:
        writers.migrate(stage)
    return {"commits_per_s": pgbench(stage, workload, WRITERS, writers.statement)}


def transact(shared: Stage, writers: Writers, workload: Workload) -> Figures:
    """One writer, and no flushes: waiting costs every contender the same CPU, which would hide their differences."""
    def backends_cpu_s() -> float:
        wait_until(lambda: not stage.servers.postgres.ask(
            f"SELECT count(*) FROM pg_stat_activity WHERE datname = '{DATABASE}'"), "the backends to end")
        return ended_children_cpu_seconds(stage.servers.postgres.pid)

    with shared.on_own_server({"fsync": "off"}) as stage:
        writers.migrate(stage)
        stage.execute(BareTable.definition, ORDERS)
        before = backends_cpu_s()
        pgbench(stage, workload, 1, "BEGIN", PLACE_ORDER, writers.statement, "COMMIT")
        cpu_s = backends_cpu_s() - before
    return {"per_cpu_s": workload.count / cpu_s, "cpu_us": cpu_s * 1e6 / workload.count}
