"""A scenario's results as text."""
from bench.contenders import RELAY
from bench.figures import Results
from bench.scenarios import Metric, Scenario, Target


def print_table(scenario: Scenario, results: Results) -> None:
    headline, *others = scenario.columns
    rows = [["", headline.title, "range", *(column.title for column in others)]]
    for name, result in results.items():
        values = result.values(headline.figure)
        spread = f"{min(values):{headline.format}}-{max(values):{headline.format}}"
        rows.append([result.label, cell(headline, name, results), spread,
                     *(cell(column, name, results) for column in others)])
    widths = [max(map(len, column)) for column in zip(*rows)]
    for label, *cells in rows:
        print(label.ljust(widths[0]), *map(str.rjust, cells, widths[1:]), sep="  ")


def print_targets(scenario: Scenario, results: Results) -> None:
    for target in scenario.targets:
        aim = f"{target.comparison} {target.bound:g} {target.metric.title}"
        print(f"{verdict(target, results):<8} {aim}: {cell(target.metric, RELAY, results)}")


def verdict(target: Target, results: Results) -> str:
    value = target.metric.of(RELAY, results)
    if value is None:
        return "not run"
    return "met" if target.is_met_by(value) else "missed"


def cell(metric: Metric, name: str, results: Results) -> str:
    value = metric.of(name, results)
    return "-" if value is None else format(value, metric.format)
