"""Time each view and command, with many rows in every table."""
import statistics
import subprocess
import time
from collections.abc import Callable

from bench.contenders import Relay, insert_sql
from bench.figures import Figures
from bench.stage import Stage
from bench.workload import Workload

# Each key in review has a follower in waiting and a later event in outbox.event.
SPREAD = (
    """WITH moved AS (DELETE FROM outbox.event WHERE id <= {rows} RETURNING *) INSERT INTO outbox.history
       SELECT now() - ({rows} - id) * interval '1 ms', 'published', 'relay', * FROM moved""",
    """WITH moved AS (DELETE FROM outbox.event WHERE id <= 2 * {rows} RETURNING *) INSERT INTO outbox.review
       SELECT now(), 'outbox', 'unroutable', 'NO_ROUTE - ' || routing_key, * FROM moved""",
    """WITH moved AS (DELETE FROM outbox.event WHERE id <= 3 * {rows} RETURNING *) INSERT INTO outbox.waiting
       SELECT 'follower', NULL, NULL, * FROM moved""",
    "VACUUM ANALYZE",
    "CHECKPOINT",
)

LOOK_UP = "look-up by message id"
QUICK = (LOOK_UP, "status", "review show ID")
VIEWS = tuple(f"outbox.{view}" for view in ("health", "backlog", "blocked_keys", "review_summary", "throughput",
                                            "relays", "queues"))
COMMANDS = ("doctor", "review list", "review list --routing-key *.none", "review groups", "review log",
            "review retry --all --dry-run", "replay --all --dry-run", "pause", "resume")
ERASE = "outbox.erase of one event"
BULK = {"review retry": "--all -y", "review discard": "--all -y", "review restore": "--all -y",
        "review edit": "--all -y --set-exchange y", "review export": "", "replay": "--all -y"}


def elapsed_ms(work: Callable[[], object], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        started = time.monotonic()
        work()
        times.append((time.monotonic() - started) * 1000)
    return statistics.median(times)


def operate(stage: Stage, relay: Relay, workload: Workload) -> Figures:
    rows, bulk = workload.count, workload.count // 10

    def cli(command: str) -> None:
        result = subprocess.run([relay.program, *command.replace("ID", str(rows + 1)).split()],
                                env=relay.environment(stage), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        if result.returncode > 2:  # 1 and 2 are the verdicts of status and doctor
            raise RuntimeError(f"{command}: {result.stderr.decode()}")

    relay.migrate(stage)
    everything = Workload(4 * rows, workload.bytes, workload.keys)
    stage.execute(insert_sql(everything, "'x' || mod(n, 5), 'key.' || mod(n, 20), key"),
                  *(statement.format(rows=rows) for statement in SPREAD))
    message_id = stage.one("SELECT message_id FROM outbox.waiting LIMIT 1")
    with stage.connect() as database:
        queries = {LOOK_UP: f"SELECT * FROM outbox.event_status WHERE message_id = '{message_id}'",
                   **{view: f"SELECT * FROM {view}" for view in VIEWS}}
        figures = {name: elapsed_ms(lambda: database.execute(query)) for name, query in queries.items()}
        figures |= {command: elapsed_ms(lambda: cli(command)) for command in (*QUICK[1:], *COMMANDS)}
        figures[ERASE] = elapsed_ms(lambda: database.execute("SELECT outbox.erase(%s)", [[message_id]]), 1)
    for command, options in BULK.items():
        figures[command] = bulk * 1000 / elapsed_ms(lambda: cli(f"{command} {options} --limit {bulk}"), 1)
    return figures
