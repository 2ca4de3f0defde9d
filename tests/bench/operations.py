"""Time each view and command, with many rows in every table."""
import statistics
import subprocess
import time
from collections.abc import Callable

from bench.contenders import Relay, insert_sql
from bench.figures import Figures
from bench.stage import SINK, Stage
from bench.workload import Workload

LOOK_UP = "look-up by message id"
QUICK = (LOOK_UP, "status", "review show ID")
EXACT_VIEWS = ("outbox.backlog", "outbox.blocked_keys")
VIEWS = tuple(f"outbox.{view}" for view in ("health", "review_summary", "throughput", "relays", "queues"))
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


def fill(stage: Stage, relay: Relay, workload: Workload) -> None:
    """Put as many events as the workload has in each of history, review, waiting and event, by running the relay.

    Each key has one event in review, and followers in waiting and in event. The rest of review has no keys.
    """
    def insert(exchange_sql: str, key_sql: str) -> None:
        stage.execute(insert_sql(workload, f"{exchange_sql}, 'key.' || mod(n, 20), {key_sql}"))

    relay.migrate(stage)
    with stage.sink():
        for exchange in ("bound", *(f"x{n}" for n in range(5))):
            stage.channel.exchange_declare(exchange, "fanout")
        stage.channel.queue_bind(SINK, "bound")
        insert("'bound'", "key")
        insert("'x' || mod(n, 5)", f"CASE WHEN n <= {workload.keys} THEN key END")
        insert("'x' || mod(n, 5)", "key")
        relay.work_off(stage, RETRY_MAX_ATTEMPTS="1")
    insert("'x' || mod(n, 5)", "key")
    stage.execute("VACUUM ANALYZE", "CHECKPOINT")
    for view in ("history", "review", "waiting", "event"):
        if (rows := stage.one(f"SELECT count(*) FROM outbox.{view}")) != workload.count:
            raise RuntimeError(f"outbox.{view} has {rows:,} rows in place of {workload.count:,}")


def operate(stage: Stage, relay: Relay, workload: Workload) -> Figures:
    bulk = workload.count // 10

    def cli(command: str) -> None:
        result = subprocess.run([relay.program, *command.replace("ID", str(in_review)).split()],
                                env=relay.environment(stage), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        if result.returncode > 2:  # 1 and 2 are the verdicts of status and doctor
            raise RuntimeError(f"{command}: {result.stderr.decode()}")

    fill(stage, relay, workload)
    in_review = stage.one("SELECT id FROM outbox.review LIMIT 1")
    message_id = stage.one("SELECT message_id FROM outbox.waiting LIMIT 1")
    with stage.connect() as database:
        queries = {LOOK_UP: f"SELECT * FROM outbox.event_status WHERE message_id = '{message_id}'",
                   **{view: f"SELECT * FROM {view}" for view in (*EXACT_VIEWS, *VIEWS)}}
        figures = {name: elapsed_ms(lambda: database.execute(query)) for name, query in queries.items()}
        figures |= {command: elapsed_ms(lambda: cli(command)) for command in (*QUICK[1:], *COMMANDS)}
        figures[ERASE] = elapsed_ms(lambda: database.execute("SELECT outbox.erase(%s)", [[message_id]]), 1)
    for command, options in BULK.items():
        figures[command] = bulk * 1000 / elapsed_ms(lambda: cli(f"{command} {options} --limit {bulk}"), 1)
    return figures
