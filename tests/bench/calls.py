"""The time per item of each SQL interface and chore. Run at two sizes, it shows what grows faster than its input."""
import time
from collections.abc import Callable
from typing import Any

import psycopg

from bench.contenders import Relay, insert_sql
from bench.figures import Figures
from bench.intake import fill_queue
from bench.stage import Stage
from bench.workers import fill_inbox, work_off
from bench.workload import QUEUE, Workload

ROWS_PER_COMMIT = 1000

# Each is called once for every row of the workload's query.
CALLS = {
    "enqueue": "outbox.enqueue('x', 'k', payload, ordering_key => key)",
    "enqueue, 10 headers": f"outbox.enqueue('x', 'k', payload, headers => {Workload(0, headers=10).headers_sql()})",
    "enqueue, idempotency_key": "outbox.enqueue('x', 'k', payload, idempotency_key => md5(n::text))",
    "enqueue, deliver_at": "outbox.enqueue('x', 'k', payload, message_id => 'm' || n, deliver_at => '2100-01-01')",
    "cancel": "outbox.cancel('m' || n)",
    "inbox.first_time": "inbox.first_time('c', md5(n::text))",
    "inbox.is_newer": "inbox.is_newer('c', n, n)",
    "inbox.begin_effect": "inbox.begin_effect('c', md5(n::text))",
    "inbox.end_effect": "inbox.end_effect('c', md5(n::text), 1)",
}
OTHERS = ("INSERT", "COPY", "adopt, taking over", "INSERT, adopted", "replay", "inbox.take and complete",
          "pruning the inbox", "dead-letter drain")

PRUNE_INBOX = "DO $$ BEGIN WHILE inbox.prune(0, 0, 0) LOOP COMMIT; END LOOP; END $$"


def in_transactions(expression: str, count: int) -> str:
    """SQL that evaluates the expression for each row of the table `input`."""
    return f"""DO $$ BEGIN FOR low IN 1..{count} BY {ROWS_PER_COMMIT} LOOP
                   PERFORM {expression} FROM input WHERE n BETWEEN low AND low + {ROWS_PER_COMMIT} - 1; COMMIT;
               END LOOP; END $$"""


def rows_to_copy(stage: Stage) -> bytes:
    return stage.one("SELECT string_agg(concat_ws(chr(9), 'x', 'k', key, payload), chr(10)) FROM input").encode()


def copy_in(database: psycopg.Connection[Any], rows: bytes) -> None:
    with database.cursor().copy("COPY outbox.event (exchange, routing_key, ordering_key, payload) FROM STDIN") as into:
        into.write(rows)


def call(stage: Stage, relay: Relay, workload: Workload) -> Figures:
    figures = {}

    def measure(name: str, work: Callable[[], object]) -> None:
        started = time.monotonic()
        work()
        figures[name] = (time.monotonic() - started) * 1e6 / workload.count

    def cli(*arguments: str) -> None:
        stage.workspace.run([relay.program, *arguments], relay.environment(stage))

    # First what needs a running relay, which would go on to publish whatever the later calls enqueue.
    relay.migrate(stage)
    fill_inbox(stage, relay, workload)
    with stage.connect() as worker:
        measure("inbox.take and complete", lambda: work_off(worker, workload.count))
    measure("pruning the inbox", lambda: stage.execute(PRUNE_INBOX))
    fill_queue(stage, workload)
    measure("dead-letter drain", lambda: relay.work_until(
        stage, f"count(*) = {workload.count} FROM outbox.aside", DEAD_LETTERS_QUEUES=QUEUE))
    stage.execute(insert_sql(workload, relay.route_sql()))
    relay.work_off(stage)
    measure("replay", lambda: cli("replay", "--all", "-y"))

    stage.execute(f"CREATE TABLE input AS {workload.query()}", "ALTER TABLE input ADD PRIMARY KEY (n)")
    for name, expression in CALLS.items():
        measure(name, lambda: stage.execute(in_transactions(expression, workload.count)))
    measure("INSERT", lambda: stage.execute(insert_sql(workload, "'x', 'k', key")))
    rows = rows_to_copy(stage)
    with stage.connect() as database:
        measure("COPY", lambda: copy_in(database, rows))
    measure("adopt, taking over", lambda: cli(
        "adopt", "input", "--to=x", "routing_key='k'", "payload=payload", "ordering_key=key", "--unsent=true"))
    measure("INSERT, adopted", lambda: stage.execute("INSERT INTO input SELECT -n, key, payload FROM input"))
    return figures
