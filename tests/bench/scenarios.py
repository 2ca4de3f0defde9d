"""The table of scenarios: what each one runs, shows and aims for."""
from functools import partial

from bench import calls, history, latency, operations, options, upgrade, wal, workers
from bench.contenders import LIMIT, RELAY, RELEASED, BareTable, Ceiling, Peer, Relay, Released, TroubledRelay
from bench.drain import drain
from bench.idle import idle
from bench.intake import BareConsumer, intake
from bench.latency import BurdenedRelay, DualWrite
from bench.targets import Metric, Scenario, Target
from bench.workload import QUEUE, Workload
from bench.writers import INSERT, ReleasedWriters, Writers, commit, transact

BARE = "bare table"
BOTH_RELEASES = (Relay(RELAY), Released(RELEASED))

DRAIN_COLUMNS = (
    Metric("events/s", "events_per_s", ",.0f"),
    Metric("relay µs", "relay_cpu_us", ",.1f"),
    Metric("database µs", "database_cpu_us", ",.1f"),
    Metric("broker µs", "broker_cpu_us", ",.1f"),
    Metric("peak MB", "peak_mb", ".1f"),
)
LATENCY_COLUMNS = (Metric("p99 ms", "p99_ms", ",.2f"), Metric("p50 ms", "p50_ms", ",.2f"))
COMMIT_COLUMNS = (Metric("commits/s", "commits_per_s", ",.0f"),)
WORST_DELAY = Metric("ms at worst", "worst_ms", ",.0f")
MEMORY = Metric("MB of memory", "peak_mb", ".1f")
WRITER_HELD = Metric("ms that a writer is held", "held_ms", ",.0f")
IDLE_CPU = Metric("% of a core", "percent", ".2f")

OF_LIMIT = Metric("of the broker's limit", "events_per_s", ".2f", LIMIT)
OF_NORMAL = Metric("of the normal rate", "events_per_s", ".2f", RELAY)
OVER_PLAIN = tuple(Metric(f"times a plain enqueue for {name}", name, ".2f", over=options.PLAIN)
                   for name in options.OPTIONS)

UPGRADES = (upgrade.Upgrade("small backlog", backlog_share=0.001), upgrade.Upgrade("large backlog", backlog_share=0.2))
TIMED = (*operations.VIEWS, *operations.COMMANDS, operations.ERASE)
CALLED = (*calls.CALLS, *calls.OTHERS)


def times(name: str, figure: str = "events_per_s", what: str = "") -> Metric:
    return Metric(f"times {name}{what}", figure, ".2f", name)


def beside_limit(name: str, summary: str, workload: Workload, windows: tuple[int, ...], share: float,
                 *more: Target) -> Scenario:
    contenders = (*(Ceiling(LIMIT, window) for window in windows), Relay(RELAY))
    return Scenario(name, summary, workload, drain, contenders, DRAIN_COLUMNS,
                    (Target("at least", share, OF_LIMIT), *more))


def milliseconds(name: str) -> Metric:
    return Metric(f"ms for {name}", name, ",.0f")


def beside_bare_table(name: str, summary: str, workload: Workload, life: wal.Life, *bounds: float) -> Scenario:
    ratio = times(BARE, "bytes")
    return Scenario(name, summary, workload, partial(wal.measure, life), (BareTable(BARE), *BOTH_RELEASES),
                    (*(Metric(title, figure, ",.0f") for figure, title in wal.FIGURES.items()), ratio),
                    tuple(Target("at most", bound, ratio) for bound in bounds), repeats=1)


SCENARIOS = (
    Scenario(
        "drain", "a committed backlog into one quorum queue", Workload(300_000), drain,
        (Ceiling(LIMIT, 2_000), Ceiling(LIMIT, 8_000), Relay(RELAY),
         *map(Peer, ("wal-stream", "skip-locked", "pg-boss"))),
        DRAIN_COLUMNS,
        (Target("at least", 0.9, OF_LIMIT), Target("at least", 3, times("pg-boss")),
         Target("above", 1, times("wal-stream")), Target("above", 1, times("skip-locked")),
         Target("at most", 0.4, times("wal-stream", "cpu_us", " in CPU")), Target("under", 32, MEMORY)),
        repeats=5),
    Scenario(
        "backlog", "the same, and ten times as many", Workload(300_000), drain,
        (Relay(RELAY), Relay("ten times", scale=10)), DRAIN_COLUMNS,
        (Target("at least", 0.9, OF_NORMAL, "ten times"), Target("under", 32, MEMORY, "ten times"))),
    Scenario(
        "failures", "one event in a hundred cannot be delivered", Workload(300_000), drain,
        (Relay(RELAY), TroubledRelay("unroutable", routing_key="nowhere"), TroubledRelay("no exchange", exchange="no")),
        DRAIN_COLUMNS, tuple(Target("at least", 0.7, OF_NORMAL, name) for name in ("unroutable", "no exchange"))),
    beside_limit("one-key", "one publish at a time", Workload(15_000, keys=1), (1,), 0.8),
    beside_limit("8KB", "larger payloads", Workload(40_000, bytes=8_192), (500, 2_000), 0.7),
    beside_limit("1MB", "much larger payloads", Workload(500, bytes=1 << 20), (16, 64), 0.6,
                 Target("under", 128, MEMORY)),
    beside_limit("headers", "ten headers on each", Workload(200_000, headers=10), (8_000,), 0.85),
    beside_limit("tls", "TLS to the broker", Workload(200_000, tls=True), (8_000,), 0.8),
    beside_limit("classic", "a classic queue", Workload(150_000, queue_type="classic"), (2_000, 8_000), 0.8),
    beside_bare_table("wal", "bytes of WAL for each event, from enqueue to the end of retention", Workload(100_000),
                      wal.in_batches, 1.5),
    beside_bare_table("wal-8KB", "the same with larger payloads", Workload(10_000, bytes=8_192), wal.in_batches, 1.1),
    beside_bare_table("wal-trickle", "the same when each event is committed and published alone", Workload(3_000),
                      wal.one_at_a_time),
    Scenario(
        "latency", f"from commit to consumer at {latency.RATE} a second", Workload(2_000), latency.latency,
        (DualWrite("dual write"), Relay(RELAY), Peer("wal-stream")), LATENCY_COLUMNS,
        (Target("at most", 1.3, times("dual write", "p50_ms", " at p50")),
         Target("at most", 2, times("dual write", "p99_ms", " at p99")))),
    Scenario(
        "old-transaction", "the same, with a million events settled since a transaction began", Workload(2_000),
        latency.latency,
        (Relay(RELAY), BurdenedRelay("old snapshot", burden=latency.old_snapshot),
         BurdenedRelay("open writer", burden=latency.open_writer)), LATENCY_COLUMNS,
        tuple(Target("at most", 2, Metric("times the normal p99", "p99_ms", ".2f", RELAY), name)
              for name in ("old snapshot", "open writer"))),
    Scenario(
        "crowding", "the same, just after 100,000 events on one key or a million for later", Workload(1_000),
        latency.latency,
        (BurdenedRelay("hot key", burden=latency.hot_key), BurdenedRelay("blocked key", burden=latency.blocked_key),
         BurdenedRelay("for later", burden=latency.million_for_later)), (WORST_DELAY, *LATENCY_COLUMNS),
        tuple(Target("under", 2000, WORST_DELAY, name) for name in ("hot key", "blocked key", "for later"))),
    Scenario(
        "wake-ups", "32 writers and a 1 ms disk flush, with the relay running", Workload(48_000), commit,
        (Writers("polling", (("RELAY_WAKE", "poll"),)), Writers(RELAY)), COMMIT_COLUMNS,
        (Target("at least", 0.85, times("polling", "commits_per_s")),)),
    Scenario(
        "enqueue", "the same writers, with the relay stopped", Workload(64_000), commit,
        (Writers(BARE, statement=INSERT.format("bare"), relay_runs=False), Writers(RELAY, relay_runs=False),
         Writers("INSERT", statement=INSERT.format("outbox.event"), relay_runs=False)), COMMIT_COLUMNS,
        (Target("at least", 0.75, times(BARE, "commits_per_s")),)),
    Scenario(
        "transaction", "one business row and one event in each transaction, with the relay stopped", Workload(16_000),
        transact,
        (Writers(BARE, statement=INSERT.format("bare")), Writers(RELAY),
         Writers("INSERT", statement=INSERT.format("outbox.event")), ReleasedWriters(RELEASED)),
        (Metric("commits for a backend CPU second", "per_cpu_s", ",.0f"), Metric("backend µs", "cpu_us", ",.1f"),
         times(BARE, "per_cpu_s")),
        (Target("at least", 0.7, times(BARE, "per_cpu_s")),)),
    Scenario(
        "options", "backend µs for each way to enqueue, at 1,000 events a transaction", Workload(20_000),
        options.enqueue_each_way, BOTH_RELEASES,
        (*(Metric(name, name, ",.1f") for name in options.WAYS),
         *(times(RELEASED, name, f" for {name}") for name in (options.PLAIN, "INSERT", "COPY")), *OVER_PLAIN),
        tuple(Target("at most", 1.4, metric) for metric in OVER_PLAIN), lists_metrics=True),
    Scenario(
        "idle", "nothing to publish", Workload(0), idle, (Relay(RELAY),),
        (IDLE_CPU, Metric("relay", "relay_percent", ".2f"), Metric("database", "database_percent", ".2f")),
        (Target("under", 0.5, IDLE_CPU),), repeats=1),
    Scenario(
        "inbox", "a full quorum queue into the inbox, beside a consumer that stores nothing", Workload(300_000), intake,
        (BareConsumer(LIMIT, 2_000), Relay(RELAY, (("INBOX_QUEUES", QUEUE),))), DRAIN_COLUMNS,
        (Target("at least", 0.7, Metric("of a bare consumer", "events_per_s", ".2f", LIMIT)),)),
    Scenario(
        "inbox-work", "one worker takes and completes messages", Workload(20_000), workers.take_and_complete,
        BOTH_RELEASES,
        (Metric("µs, 100 at a time", "elapsed_us", ",.1f"), Metric("of which backend", "cpu_us", ",.1f"),
         Metric("backend µs, 1 at a time", "single_cpu_us", ",.1f")),
        (Target("at most", 0.5, times(RELEASED, "elapsed_us")),)),
    Scenario(
        "inbox-hot-key", "inbox.take, with this many on one key and one message behind them on another",
        Workload(400_000, keys=1), workers.take_behind_hot_key, (Relay(RELAY),),
        tuple(map(milliseconds, workers.ISOLATION_LEVELS)),
        tuple(Target("under", 50, milliseconds(level)) for level in workers.ISOLATION_LEVELS),
        repeats=1, lists_metrics=True),
    Scenario(
        "history", "look-ups, with this many in history", Workload(10_000_000, keys=100_000), history.look_up,
        (Relay(RELAY),), tuple(map(milliseconds, history.LOOK_UPS)),
        tuple(Target("under", 200, milliseconds(name)) for name in history.LOOK_UPS), repeats=1, lists_metrics=True),
    Scenario(
        "upgrade", f"a writer during migrate from {RELEASED}, with this many in history", Workload(1_000_000),
        upgrade.upgrade, UPGRADES,
        (WRITER_HELD, Metric("ms at worst before it", "usual_ms", ",.0f"), Metric("s in all", "elapsed_s", ",.1f")),
        tuple(Target("at most", 100, WRITER_HELD, contender.name) for contender in UPGRADES), repeats=1),
    Scenario(
        "operations", "views and commands, with this many in each of event, waiting, review and history",
        Workload(1_000_000, keys=100_000), operations.operate, (Relay(RELAY),),
        (*map(milliseconds, (*operations.QUICK, *operations.EXACT_VIEWS, *TIMED)),
         *(Metric(f"rows/s for {name}", name, ",.0f") for name in operations.BULK)),
        (*(Target("under", 200, milliseconds(name)) for name in operations.QUICK),
         *(Target("under", 1000, milliseconds(name)) for name in operations.EXACT_VIEWS),
         *(Target("under", 2000, milliseconds(name)) for name in TIMED),
         Target("at least", 20_000, Metric("rows/s for review retry", "review retry", ",.0f"))),
        repeats=1, lists_metrics=True),
    Scenario(
        "calls", "µs for each item, with this many and with twenty times as many", Workload(10_000), calls.call,
        (Relay("small"), Relay("large", scale=20)), tuple(Metric(name, name, ",.1f") for name in CALLED),
        tuple(Target("under", 2, times("small", name, f" for {name}"), "large") for name in CALLED),
        repeats=1, lists_metrics=True),
)
