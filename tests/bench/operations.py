"""Time each view and command with many rows in every table: python3 -m bench.operations [ROWS]"""
import subprocess
import sys
import time
from collections.abc import Callable

import psycopg

from bench.contenders import Relay
from bench.stage import POSTGRES_SETTINGS
from support.servers import Postgres

BULK = 100_000

# Each key in review has a follower in waiting and a later event in outbox.event.
FILL = """
INSERT INTO outbox.event (exchange, routing_key, ordering_key, payload)
SELECT 'x' || mod(n, 5), 'key.' || mod(n, 20), mod(n, {rows} / 10),
       json_build_object('pad', rpad('', 245, md5(n::text)))
FROM generate_series(1, 4 * {rows}) n;
WITH moved AS (DELETE FROM outbox.event WHERE id <= {rows} RETURNING *)
INSERT INTO outbox.history SELECT now() - ({rows} - id) * interval '1 ms', 'published', 'relay', * FROM moved;
WITH moved AS (DELETE FROM outbox.event WHERE id <= 2 * {rows} RETURNING *)
INSERT INTO outbox.review SELECT now(), 'outbox', 'unroutable', 'NO_ROUTE - ' || routing_key, * FROM moved;
WITH moved AS (DELETE FROM outbox.event WHERE id <= 3 * {rows} RETURNING *)
INSERT INTO outbox.waiting SELECT 'follower', NULL, NULL, * FROM moved;
VACUUM ANALYZE;
CHECKPOINT
"""

VIEWS = ("health", "backlog", "blocked_keys", "review_summary", "throughput", "relays")


def report(name: str, work: Callable[[], object], repeats: int = 3) -> None:
    times = []
    for _ in range(repeats):
        started = time.monotonic()
        work()
        times.append(time.monotonic() - started)
    print(f"{sorted(times)[repeats // 2] * 1000:8,.0f} ms  {name}", flush=True)


def main(rows: int) -> None:
    with Postgres(POSTGRES_SETTINGS) as postgres, psycopg.connect(postgres.url(), autocommit=True) as database:
        def cli(command: str) -> None:
            result = subprocess.run([Relay.program, *command.split()], env={"OUTBOX_DATABASE_URL": postgres.url()},
                                    stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
            if result.returncode > 2:
                sys.exit(f"bench: {command}: {result.stderr}")

        cli("migrate")
        for statement in FILL.format(rows=rows).split(";\n"):
            database.execute(statement)
        [(message_id,)] = database.execute("SELECT message_id FROM outbox.waiting LIMIT 1").fetchall()
        print(f"{rows:,} events of 256 bytes in each of event, waiting, review and history")

        for query in (f"SELECT * FROM outbox.event_status WHERE message_id = '{message_id}'",
                      *(f"SELECT * FROM outbox.{view}" for view in VIEWS)):
            report(query.partition(" =")[0], lambda: database.execute(query))
        for command in ("status", "doctor", "review list", "review list --routing-key *.none", "review groups",
                        f"review show {rows + 1}", "review log", "review retry --all --dry-run",
                        "replay --all --dry-run"):
            report(command, lambda: cli(command))
        for command in ("review export", "review retry --all -y", "review discard --all -y", "review restore --all -y",
                        "review edit --all -y --set-exchange y", "replay --all -y"):
            report(f"{command} --limit {BULK}", lambda: cli(f"{command} --limit {BULK}"), repeats=1)
        report("SELECT outbox.erase(one id)", lambda: database.execute("SELECT outbox.erase(%s)", [[message_id]]), 1)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
