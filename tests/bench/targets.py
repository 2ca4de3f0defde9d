"""What a scenario is: its contenders, the metrics that it shows, and the bounds that they should keep."""
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from bench.contenders import RELAY, Contender
from bench.figures import Figures, Results
from bench.stage import Stage
from bench.workload import Workload

COMPARISONS = {"at least": operator.ge, "above": operator.gt, "at most": operator.le, "under": operator.lt}


@dataclass(frozen=True)
class Metric:
    """The median of a figure, or its ratio to the same figure of the contender `relative_to`.

    With `over`, it is the ratio to that other figure of the same contender.
    """

    title: str
    figure: str
    format: str
    relative_to: str | None = None
    over: str | None = None

    def of(self, name: str, results: Results) -> float | None:
        """None if a contender that it needs was not run."""
        if name not in results or (self.relative_to and self.relative_to not in results):
            return None
        value = results[name].median(self.figure)
        if self.relative_to or self.over:
            return value / results[self.relative_to or name].median(self.over or self.figure)
        return value


@dataclass(frozen=True)
class Target:
    comparison: str
    bound: float
    metric: Metric
    subject: str = RELAY

    def is_met_by(self, value: float) -> bool:
        return COMPARISONS[self.comparison](value, self.bound)


@dataclass(frozen=True)
class Scenario:
    name: str
    summary: str
    workload: Workload
    measure: Callable[[Stage, Any, Workload], Figures]
    contenders: tuple[Contender, ...]
    columns: tuple[Metric, ...]  # the first is the headline, by which a contender's variants are ranked
    targets: tuple[Target, ...]
    repeats: int = 3
    lists_metrics: bool = False  # a row for each metric, and a column for each contender
