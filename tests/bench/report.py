"""A scenario's results as text."""
from bench.figures import Results
from bench.targets import Metric, Scenario, Target


def print_table(scenario: Scenario, results: Results) -> None:
    rows = [["", *(column.title for column in scenario.columns)]]
    rows += [[result.label, *(cell(column, name, results) for column in scenario.columns)]
             for name, result in results.items()]
    if scenario.lists_metrics:
        rows = [list(column) for column in zip(*rows)]
    else:
        headline = scenario.columns[0]
        rows[0].insert(2, "range")
        for row, result in zip(rows[1:], results.values()):
            values = result.values(headline.figure)
            row.insert(2, f"{min(values):{headline.format}}-{max(values):{headline.format}}")
    widths = [max(map(len, column)) for column in zip(*rows)]
    for label, *cells in rows:
        print(label.ljust(widths[0]), *map(str.rjust, cells, widths[1:]), sep="  ")


def print_targets(scenario: Scenario, results: Results) -> None:
    for target in scenario.targets:
        aim = f"{target.subject}, {target.comparison} {target.bound:g} {target.metric.title}"
        print(f"{verdict(target, results):<8} {aim}: {cell(target.metric, target.subject, results)}", flush=True)


def verdict(target: Target, results: Results) -> str:
    value = target.metric.of(target.subject, results)
    if value is None:
        return "not run"
    return "met" if target.is_met_by(value) else "missed"


def cell(metric: Metric, name: str, results: Results) -> str:
    value = metric.of(name, results)
    return "-" if value is None else format(value, metric.format)
