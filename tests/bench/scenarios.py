"""The table of scenarios: what each one runs, shows and aims for."""
import operator
from collections.abc import Callable
from dataclasses import dataclass

from bench.contenders import CONTENDERS, LIMIT, Contender
from bench.drain import drain
from bench.figures import Figures, Results
from bench.intake import CONSUMERS, intake
from bench.stage import Stage
from bench.workload import Workload

COMPARISONS = {"at least": operator.ge, "under": operator.lt}


@dataclass(frozen=True)
class Metric:
    """The median of a figure, or its ratio to the same figure of the contender `relative_to`."""

    title: str
    figure: str
    format: str
    relative_to: str | None = None

    def of(self, name: str, results: Results) -> float | None:
        """None if a contender that it needs was not run."""
        if name not in results or (self.relative_to and self.relative_to not in results):
            return None
        base = results[self.relative_to].median(self.figure) if self.relative_to else 1.0
        return results[name].median(self.figure) / base


@dataclass(frozen=True)
class Target:
    """A bound on one of the relay's metrics."""

    comparison: str
    bound: float
    metric: Metric

    def is_met_by(self, value: float) -> bool:
        return COMPARISONS[self.comparison](value, self.bound)


@dataclass(frozen=True)
class Scenario:
    name: str
    summary: str
    workload: Workload
    measure: Callable[[Stage, Contender, Workload], Figures]
    contenders: tuple[Contender, ...]
    columns: tuple[Metric, ...]  # the first is the headline, by which a contender's variants are ranked
    targets: tuple[Target, ...]


DRAIN_COLUMNS = (
    Metric("events/s", "events_per_s", ",.0f"),
    Metric("of limit", "events_per_s", ".2f", relative_to=LIMIT),
    Metric("relay µs/event", "relay_cpu_us", ".1f"),
    Metric("database µs/event", "database_cpu_us", ".1f"),
    Metric("peak MB", "peak_mb", ".1f"),
)

SCENARIOS = (
    Scenario(
        name="drain",
        summary="a committed backlog into one quorum queue",
        workload=Workload(count=300_000, bytes=256, keys=10_000),
        measure=drain,
        contenders=CONTENDERS,
        columns=DRAIN_COLUMNS,
        targets=(
            Target("at least", 0.8, Metric("of the broker's limit", "events_per_s", ".2f", LIMIT)),
            Target("at least", 2.5, Metric("times pg-boss", "events_per_s", ".2f", "pg-boss")),
            Target("under", 32, Metric("MB of memory", "peak_mb", ".1f")),
        ),
    ),
    Scenario(
        name="inbox",
        summary="a full quorum queue into the inbox, beside a consumer that stores nothing",
        workload=Workload(count=300_000, bytes=256, keys=10_000),
        measure=intake,
        contenders=CONSUMERS,
        columns=DRAIN_COLUMNS,
        targets=(Target("at least", 0.7, Metric("of a bare consumer", "events_per_s", ".2f", LIMIT)),),
    ),
)
