"""The one judge of every fault test: it holds a consumer's record against the promises."""
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

DEFAULT_WINDOW = 16384


@dataclass
class Ledger:
    """What the application did. Of each key, `committed` is in the order that was promised."""

    committed: dict[str, str | None] = field(default_factory=dict)  # message id -> ordering key
    rolled_back: set[str] = field(default_factory=set)
    in_doubt: set[str] = field(default_factory=set)  # the connection was lost during their COMMIT


def audit(ledger: Ledger, arrivals: Sequence[str], charged: Iterable[str], interruptions: int,
          window: int = DEFAULT_WINDOW) -> int:
    """Return the number of duplicates. Each of the `interruptions` may repeat one window of events."""
    counts = Counter(arrivals)

    lost = [message_id for message_id in ledger.committed if message_id not in counts]
    assert not lost, f"{len(lost)} events were lost, such as {lost[0]}"

    phantoms = counts.keys() - ledger.committed.keys() - ledger.in_doubt
    assert not phantoms, f"{len(phantoms)} never committed, {len(phantoms & ledger.rolled_back)} of them rolled back"

    place = {message_id: n for n, message_id in enumerate(ledger.committed)}
    latest: dict[str, int] = {}
    for message_id in counts:  # in the order of first arrival
        if (key := ledger.committed.get(message_id)) is not None:
            assert latest.get(key, -1) < place[message_id], f"{message_id} of key {key} was overtaken"
            latest[key] = place[message_id]

    duplicates = len(arrivals) - len(counts)
    assert duplicates <= interruptions * window, f"{duplicates} duplicates from {interruptions} interruptions"

    wrongly_charged = set(charged) & (ledger.committed.keys() | ledger.in_doubt)
    assert not wrongly_charged, f"{len(wrongly_charged)} healthy events spent attempts"
    return duplicates
