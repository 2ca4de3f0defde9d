"""Publish steadily while relays, servers and links fail at random; then audit what arrived, and look for leaks."""
import argparse
import contextlib
import random
import time
from collections.abc import Callable, Iterator, Sequence

from soak.faults import FAULTS
from soak.rig import Footprint, Rig
from support.servers import Postgres, RabbitMQ
from support.stack import Stack
from support.traffic import Traffic

EVENTS_PER_MINUTE = 100_000
WRITERS = 6
LONGEST_FAULT_S = 4
LONGEST_CALM_S = 4
MEMORY_SLACK_KIB = 4096


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=10, help="run for at least this long (default 10)")
    parser.add_argument("--events", type=int,
                        help=f"and until this many are committed (default {EVENTS_PER_MINUTE:,} for each minute)")
    parser.add_argument("--seed", type=int, default=random.randrange(1 << 32),
                        help="repeat the faults of an earlier run, in their order and lengths")
    arguments = parser.parse_args()
    if arguments.events is None:
        arguments.events = round(EVENTS_PER_MINUTE * arguments.minutes)
    return arguments


def schedule(chance: random.Random) -> Iterator[Callable[[Rig, float], None]]:
    """Every fault once, in a random order, and then again."""
    while True:
        yield from chance.sample(FAULTS, len(FAULTS))


def check_flat(footprints: Sequence[Footprint]) -> None:
    """A leak lifts the floor: the least of the last third then exceeds the most of the first."""
    third = max(len(footprints) // 3, 1)
    for field, slack in (("resident_kib", MEMORY_SLACK_KIB), ("descriptors", 0)):
        values = [getattr(footprint, field) for footprint in footprints]
        early, late = values[:third], values[-third:]
        print(f"{field}: {min(early)} to {max(early)} in the first third, {min(late)} to {max(late)} in the last")
        assert min(late) <= max(early) + slack, f"the long-lived relay's {field} grew"


def soak(rig: Rig, arguments: argparse.Namespace) -> None:
    chance = random.Random(arguments.seed)
    footprints = [rig.footprint()]
    started_at = time.monotonic()
    print(f"{'second':>6}  {'fault':<20}{'committed':>10}{'caught up in':>14}{'memory':>11}{'descriptors':>13}")

    with Traffic(rig.stack, writers=WRITERS, pause_s=0, pad=200) as traffic:
        for count, fault in enumerate(schedule(chance), 1):
            time.sleep(chance.uniform(0, LONGEST_CALM_S))
            print(f"{time.monotonic() - started_at:6.0f}  {fault.__name__:<20}", end="", flush=True)
            fault(rig, chance.uniform(0, LONGEST_FAULT_S))
            mended_at = time.monotonic()
            rig.wait_until_caught_up()
            footprints.append(rig.footprint())
            committed = len(traffic.ledger.committed)
            print(f"{committed:10}{time.monotonic() - mended_at:12.1f} s{footprints[-1].resident_kib / 1024:7.1f} MiB"
                  f"{footprints[-1].descriptors:13}", flush=True)
            rig.let_veteran_lead()
            traffic.arrivals += rig.drain()
            if time.monotonic() - started_at >= 60 * arguments.minutes and committed >= arguments.events:
                break
        traffic.audit(interruptions=count, timeout=120)

    check_flat(footprints)
    share = rig.stack.one("SELECT avg((settled_by = %s)::integer) FROM outbox.history WHERE routing_key = 'q'",
                          [rig.veteran.name])
    print(f"{count} faults; the long-lived relay published {share:.0%} of the events")


def main() -> None:
    arguments = parse_arguments()
    print(f"seed {arguments.seed}; repeat with: make soak SOAK_ARGS='--seed {arguments.seed}'", flush=True)
    with Postgres() as postgres, RabbitMQ() as rabbitmq, Stack(postgres, rabbitmq) as stack:
        with contextlib.ExitStack() as cleanup:
            soak(Rig(stack, cleanup), arguments)
            # The stack prints the logs of the relays that it still has, which only a failure calls for.
            while stack.relays:
                stack.relays.pop().finish()
    print(f"passed, with seed {arguments.seed}")


if __name__ == "__main__":
    main()
