"""What the outbox costs the application: the commits per second of many writers, driven by pgbench."""
import re
from dataclasses import dataclass

from bench.contenders import Relay
from bench.figures import Figures
from bench.stage import DATABASE, Stage
from bench.workload import QUEUE, Workload

WRITERS = 32

# commit_delay makes each flush of the log wait that long, as a slower disk would.
SLOW_DISK = ("commit_delay = 1000", "commit_siblings = 0")

BARE_TABLE = """CREATE TABLE bare (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
                                   exchange text, routing_key text, ordering_key text, payload json)"""
ENQUEUE = f"SELECT outbox.enqueue('', '{QUEUE}', :payload::json, ordering_key => :key::integer)"
INSERT = f"INSERT INTO {{}} (exchange, routing_key, ordering_key, payload) VALUES ('', '{QUEUE}', :key, :payload)"


@dataclass(frozen=True)
class Writers(Relay):
    statement: str = ENQUEUE
    relay_runs: bool = True


def commit(stage: Stage, writers: Writers, workload: Workload) -> Figures:
    stage.execute(BARE_TABLE, *(f"ALTER DATABASE {DATABASE} SET {setting}" for setting in SLOW_DISK), "CHECKPOINT")
    if writers.relay_runs:
        writers.start_idle(stage, workload)
    else:
        writers.migrate(stage)

    script = stage.workspace.directory / "script.sql"
    script.write_text(f"\\set key random(1, {workload.keys})\n{writers.statement};\n")
    payload = '{"pad": "%s"}' % ("x" * (workload.bytes - 11))
    report = stage.workspace.run(
        [stage.servers.postgres.bindir / "pgbench", "--no-vacuum", "--protocol=prepared", f"--client={WRITERS}",
         f"--transactions={workload.count // WRITERS}", f"--file={script}", f"--define=payload={payload}",
         stage.database_url], timeout=600)
    return {"commits_per_s": float(re.findall(r"tps = ([\d.]+)", report)[0])}
