"""What a run measures, and how repeats are summed up."""
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bench.contenders import Contender

Figures = Mapping[str, float]


@dataclass(frozen=True)
class Result:
    label: str
    runs: Sequence[Figures]

    def values(self, figure: str) -> list[float]:
        return [run[figure] for run in self.runs]

    def median(self, figure: str) -> float:
        return statistics.median(self.values(figure))


Results = Mapping[str, Result]


def best_by_name(runs: Mapping[Contender, Sequence[Figures]], figure: str) -> Results:
    """For each name, the variant with the highest median. Taking its best run instead would favour noise."""
    variants: dict[str, list[Result]] = {}
    for contender, figures in runs.items():
        variants.setdefault(contender.name, []).append(Result(contender.label, figures))
    return {name: max(results, key=lambda result: result.median(figure))
            for name, results in variants.items()}
