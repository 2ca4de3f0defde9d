"""Measure outbox-relay beside the broker's limit and its peers, on throwaway servers.

Figures are medians of interleaved repeats; compare them within one run only. A missed target is reported,
and only a failed run gives a non-zero exit status.
"""
import argparse
import dataclasses
import os
import sys

import psycopg

from bench.contenders import Contender
from bench.figures import Figures, Results, best_by_name
from bench.report import print_table, print_targets
from bench.scenarios import SCENARIOS, Scenario
from bench.stage import POSTGRES_SETTINGS, fresh_stage
from bench.workload import SMALLEST_BYTES
from support.servers import Postgres, RabbitMQ


def positive(text: str) -> int:
    if (value := int(text)) < 1:
        raise ValueError(text)
    return value


def parse_options() -> argparse.Namespace:
    names = sorted({contender.name for scenario in SCENARIOS for contender in scenario.contenders})
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("--scenario", choices=[scenario.name for scenario in SCENARIOS], help="run only this one")
    parser.add_argument("--repeats", type=positive, default=3, help="runs of each contender (default: 3)")
    parser.add_argument("--count", type=positive, help="events, in place of the scenario's number")
    parser.add_argument("--bytes", type=positive, help="the size of a payload, likewise")
    parser.add_argument("--keys", type=positive, help="ordering keys, likewise")
    parser.add_argument("--only", type=lambda text: text.split(","), default=names, metavar="NAME,...",
                        help=f"the contenders to run, from {', '.join(names)}")
    options = parser.parse_args()
    if unknown := [name for name in options.only if name not in names]:
        parser.error(f"there is no contender {unknown[0]!r}; choose from {', '.join(names)}")
    if options.bytes and options.bytes < SMALLEST_BYTES:
        parser.error(f"--bytes must be at least {SMALLEST_BYTES}")
    return options


def apply_options(scenario: Scenario, options: argparse.Namespace) -> Scenario:
    sizes = {name: value for name in ("count", "bytes", "keys") if (value := getattr(options, name))}
    return dataclasses.replace(
        scenario, workload=dataclasses.replace(scenario.workload, **sizes),
        contenders=tuple(contender for contender in scenario.contenders if contender.name in options.only))


def describe_machine(postgres: Postgres, rabbitmq: RabbitMQ) -> str:
    with psycopg.connect(postgres.url()) as connection:
        postgres_version = (connection.info.parameter_status("server_version") or "?").split()[0]
    rabbitmq_version = rabbitmq.eval("rabbit_misc:version()").strip('"')
    return f"PostgreSQL {postgres_version}, RabbitMQ {rabbitmq_version}, {len(os.sched_getaffinity(0))} cores"


def run(scenario: Scenario, repeats: int, postgres: Postgres, rabbitmq: RabbitMQ) -> Results:
    headline = scenario.columns[0]
    runs: dict[Contender, list[Figures]] = {contender: [] for contender in scenario.contenders}
    for repeat in range(repeats):
        # Every other round goes backwards, so that a drift in the machine's speed favours nobody.
        for contender in reversed(runs) if repeat % 2 else runs:
            with fresh_stage(postgres, rabbitmq) as stage:
                figures = scenario.measure(stage, contender, scenario.workload)
            runs[contender].append(figures)
            print(f"  {repeat + 1}/{repeats} {contender.label}: "
                  f"{figures[headline.figure]:{headline.format}} {headline.title}", file=sys.stderr)
    return best_by_name(runs, headline.figure)


def main() -> None:
    options = parse_options()
    scenarios = [apply_options(scenario, options) for scenario in SCENARIOS
                 if options.scenario in (None, scenario.name)]
    for scenario in scenarios:
        for contender in scenario.contenders:
            contender.prepare()
    with Postgres(POSTGRES_SETTINGS) as postgres, RabbitMQ() as rabbitmq:
        print(f"{describe_machine(postgres, rabbitmq)}; medians of {options.repeats}; µs are CPU time")
        for scenario in scenarios:
            print(f"\n{scenario.name}: {scenario.summary}, {scenario.workload}", flush=True)
            results = run(scenario, options.repeats, postgres, rabbitmq)
            print()
            print_table(scenario, results)
            print()
            print_targets(scenario, results)


if __name__ == "__main__":
    try:
        main()
    except RuntimeError as error:
        sys.exit(f"bench: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
