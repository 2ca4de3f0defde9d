"""What each way to enqueue costs the application's backend. The arguments are made beforehand, and not counted."""
from collections.abc import Callable

from bench.calls import copy_in, in_transactions, rows_to_copy
from bench.contenders import Relay
from bench.figures import Figures
from bench.stage import Stage
from bench.usage import backend_cpu_us
from bench.workload import Workload

PLAIN = "enqueue"
OPTIONS = {"ten headers": ", headers => headers", "idempotency_key": ", idempotency_key => token",
           "deliver_at": ", deliver_at => '2100-01-01'"}
WAYS = (PLAIN, *OPTIONS, "INSERT", "COPY")

INSERT = """INSERT INTO outbox.event (exchange, routing_key, ordering_key, payload)
            SELECT 'x', 'k', key, payload FROM input"""


def enqueue_each_way(stage: Stage, relay: Relay, workload: Workload) -> Figures:
    figures = {}

    def measure(name: str, work: Callable[[], object]) -> None:
        before = backend_cpu_us(database)
        work()
        figures[name] = (backend_cpu_us(database) - before) / workload.count

    relay.migrate(stage)
    stage.execute(f"""CREATE TABLE input AS
                      SELECT n, key, payload::json, {Workload(0, headers=10).headers_sql()} headers, md5(n::text) token
                      FROM ({workload.query()}) e""", "ALTER TABLE input ADD PRIMARY KEY (n)", "VACUUM ANALYZE input")
    rows = rows_to_copy(stage)
    with stage.connect() as database:
        for name, option in {PLAIN: "", **OPTIONS}.items():
            call = f"outbox.enqueue('x', 'k', payload, ordering_key => key{option})"
            measure(name, lambda: database.execute(in_transactions(call, workload.count)))
        measure("INSERT", lambda: database.execute(INSERT))
        measure("COPY", lambda: copy_in(database, rows))
    return figures
