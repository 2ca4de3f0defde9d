"""The time per item of each SQL interface and chore. Run at two sizes, it shows what grows faster than its input."""
import time
from collections.abc import Callable
from dataclasses import replace

from bench.contenders import LIMIT, Ceiling, Relay, insert_sql
from bench.figures import Figures
from bench.stage import Stage
from bench.workload import QUEUE, Workload
from support.wait import wait_until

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
OTHERS = ("INSERT", "COPY", "adopt, taking over", "INSERT, adopted", "replay", "pruning history",
          "inbox.take and complete", "pruning the inbox", "dead-letter drain")


def until_null(call: str) -> str:
    return f"""DO $$ DECLARE reached timestamptz := '-infinity'; BEGIN
                   WHILE reached IS NOT NULL LOOP reached := {call}(0, reached); COMMIT; END LOOP;
               END $$"""


def work_off_inbox(stage: Stage) -> None:
    with stage.connect() as worker:
        while taken := worker.execute(f"SELECT id, attempt FROM inbox.take('{QUEUE}', 100)").fetchall():
            worker.execute("SELECT inbox.complete(id, n) FROM unnest(%s::bigint[], %s::integer[]) AS t (id, n)",
                           [list(column) for column in zip(*taken)])


def copy_in(stage: Stage, rows: bytes) -> None:
    statement = "COPY outbox.event (exchange, routing_key, ordering_key, payload) FROM STDIN"
    with stage.connect() as database, database.cursor().copy(statement) as into:
        into.write(rows)


def fill_queue(stage: Stage, workload: Workload) -> None:
    filler = Ceiling(LIMIT, 8_000).start(stage, workload)
    wait_until(lambda: stage.queue_depth() == workload.count, "the queue to fill", timeout=600)
    filler.kill()


def consume(stage: Stage, relay: Relay, workload: Workload, setting: str, table: str) -> None:
    process = replace(relay, settings=((setting, QUEUE),)).start(stage, workload)
    wait_until(lambda: stage.queue_depth() == 0 and stage.one(f"SELECT count(*) FROM {table}") == workload.count,
               f"{table} to fill", timeout=600)
    process.kill()


def call(stage: Stage, relay: Relay, workload: Workload) -> Figures:
    figures = {}

    def measure(name: str, work: Callable[[], object]) -> None:
        started = time.monotonic()
        work()
        figures[name] = (time.monotonic() - started) * 1e6 / workload.count

    relay.migrate(stage)
    stage.execute(f"CREATE TABLE input AS {workload.query()}", "ALTER TABLE input ADD PRIMARY KEY (n)")
    for name, expression in CALLS.items():
        measure(name, lambda: stage.execute(f"""DO $$ BEGIN FOR low IN 1..{workload.count} BY {ROWS_PER_COMMIT} LOOP
            PERFORM {expression} FROM input WHERE n BETWEEN low AND low + {ROWS_PER_COMMIT} - 1; COMMIT;
            END LOOP; END $$"""))
    measure("INSERT", lambda: stage.execute(insert_sql(workload, "'x', 'k', key")))
    rows = stage.one("SELECT string_agg(concat_ws(chr(9), 'x', 'k', key, payload), chr(10)) FROM input").encode()
    measure("COPY", lambda: copy_in(stage, rows))
    measure("adopt, taking over", lambda: stage.workspace.run(
        [relay.program, "adopt", "input", "--to=x", "routing_key='k'", "payload=payload", "ordering_key=key",
         "--unsent=true"], relay.environment(stage)))
    measure("INSERT, adopted", lambda: stage.execute("INSERT INTO input SELECT -n, key, payload FROM input"))

    stage.execute("TRUNCATE outbox.history", f"""INSERT INTO outbox.history SELECT enqueued_at, 'published', 'relay', *
                                                 FROM outbox.event ORDER BY id LIMIT {workload.count}""")
    measure("replay", lambda: stage.workspace.run([relay.program, "replay", "--all", "-y"], relay.environment(stage)))
    measure("pruning history", lambda: stage.execute(until_null("outbox.prune_history")))
    stage.execute("TRUNCATE outbox.event, inbox.seen, inbox.token, inbox.version")

    fill_queue(stage, workload)
    consume(stage, relay, workload, "INBOX_QUEUES", "inbox.pending")
    measure("inbox.take and complete", lambda: work_off_inbox(stage))
    measure("pruning the inbox", lambda: stage.execute(until_null("inbox.prune")))
    fill_queue(stage, workload)
    measure("dead-letter drain", lambda: consume(stage, relay, workload, "DEAD_LETTERS_QUEUES", "outbox.review"))
    return figures
