"""Measure outbox-relay beside the broker's limit and its peers, on throwaway servers.

Figures are medians of interleaved repeats; compare them within one run only. A missed target is reported,
and only a failed run gives a non-zero exit status. The drain is plotted in build/drain.png.
"""
import argparse
import dataclasses
import os
import sys

from bench.contenders import BUILD, LIMIT, Ceiling, Contender
from bench.drain import drain
from bench.figures import Figures, Results, best_by_name
from bench.plot import plot_drain
from bench.report import print_table, print_targets
from bench.scenarios import SCENARIOS
from bench.stage import Servers, fresh_stage, start_servers
from bench.targets import Scenario
from bench.workload import SMALLEST_BYTES, Workload


def positive(text: str) -> int:
    if (value := int(text)) < 1:
        raise ValueError(text)
    return value


def parse_options() -> argparse.Namespace:
    names = sorted({contender.name for scenario in SCENARIOS for contender in scenario.contenders})
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("--scenario", nargs="+", choices=[scenario.name for scenario in SCENARIOS],
                        help="run only these")
    parser.add_argument("--repeats", type=positive, help="runs of each contender, in place of the scenario's number")
    parser.add_argument("--count", type=positive, help="events, likewise")
    parser.add_argument("--bytes", type=positive, help="the size of a payload, likewise")
    parser.add_argument("--keys", type=positive, help="ordering keys, likewise")
    parser.add_argument("--only", type=lambda text: text.split(","), default=names, metavar="NAME,...",
                        help=f"the contenders to run, from {', '.join(names)}")
    parser.add_argument("--no-warm-up", action="store_true", help="start at once, to try a scenario out")
    options = parser.parse_args()
    if unknown := [name for name in options.only if name not in names]:
        parser.error(f"there is no contender {unknown[0]!r}; choose from {', '.join(names)}")
    if options.bytes and options.bytes < SMALLEST_BYTES:
        parser.error(f"--bytes must be at least {SMALLEST_BYTES}")
    return options


def apply_options(scenario: Scenario, options: argparse.Namespace) -> Scenario:
    sizes = {name: value for name in ("count", "bytes", "keys") if (value := getattr(options, name))}
    return dataclasses.replace(
        scenario, repeats=options.repeats or scenario.repeats, workload=dataclasses.replace(scenario.workload, **sizes),
        contenders=tuple(contender for contender in scenario.contenders if contender.name in options.only))


def describe_machine(servers: Servers) -> str:
    postgres_version = str(servers.postgres.ask("SHOW server_version")).split()[0]
    rabbitmq_version = servers.rabbitmq.eval("rabbit_misc:version()").strip('"')
    return f"PostgreSQL {postgres_version}, RabbitMQ {rabbitmq_version}, {len(os.sched_getaffinity(0))} cores"


def warm_up(servers: Servers) -> None:
    """A new server pays for first touching its memory and for creating its log files. One in service does not."""
    workload = Workload(200_000)
    with fresh_stage(servers, workload) as stage:
        stage.execute("CREATE TABLE ballast (filling text)",
                      "INSERT INTO ballast SELECT repeat('x', 1500) FROM generate_series(1, 800000)", "CHECKPOINT")
        drain(stage, Ceiling(LIMIT, 8_000), workload)


def run(scenario: Scenario, servers: Servers) -> Results:
    headline = scenario.columns[0]
    runs: dict[Contender, list[Figures]] = {contender: [] for contender in scenario.contenders}
    for repeat in range(scenario.repeats):
        # Every other round goes backwards, so that a drift in the machine's speed favours nobody.
        for contender in reversed(runs) if repeat % 2 else runs:
            workload = dataclasses.replace(scenario.workload, count=int(scenario.workload.count * contender.scale))
            with fresh_stage(servers, workload) as stage:
                figures = scenario.measure(stage, contender, workload)
            runs[contender].append(figures)
            print(f"  {repeat + 1}/{scenario.repeats} {contender.label}: "
                  f"{figures[headline.figure]:{headline.format}} {headline.title}", file=sys.stderr)
    return best_by_name(runs, headline.figure)


def main() -> None:
    options = parse_options()
    scenarios = [apply_options(scenario, options) for scenario in SCENARIOS
                 if not options.scenario or scenario.name in options.scenario]
    for scenario in scenarios:
        for contender in scenario.contenders:
            contender.prepare()
    with start_servers() as servers:
        print(f"{describe_machine(servers)}; µs are CPU time for each event")
        if not options.no_warm_up:
            warm_up(servers)
        for scenario in scenarios:
            print(f"\n{scenario.name}: {scenario.summary}; {scenario.workload}; medians of {scenario.repeats}",
                  flush=True)
            results = run(scenario, servers)
            print()
            print_table(scenario, results)
            print()
            print_targets(scenario, results)
            if scenario.name == "drain" and results:
                plot_drain(results, BUILD / "drain.png")


if __name__ == "__main__":
    try:
        main()
    except RuntimeError as error:
        sys.exit(f"bench: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
