"""What a relay with nothing to do costs, together with its database."""
import time

from bench.contenders import Relay
from bench.figures import Figures
from bench.stage import Stage
from bench.usage import cpu_seconds
from bench.workload import Workload

# Long enough for a round of the janitor.
WATCH_S = 32


def idle(stage: Stage, relay: Relay, workload: Workload) -> Figures:
    pids = (relay.start_idle(stage, workload).pid, stage.servers.postgres.pid)
    time.sleep(1)
    before = [cpu_seconds(pid) for pid in pids]
    time.sleep(WATCH_S)
    own, database = ((cpu_seconds(pid) - then) * 100 / WATCH_S for pid, then in zip(pids, before))
    return {"percent": own + database, "relay_percent": own, "database_percent": database}
