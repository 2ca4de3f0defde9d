"""Plants one bug at a time in a copy of relay/core, and requires the simulation to catch it.

Run by `make test-mutants`, which has built everything else that the unit tests link.
"""
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
TIMEOUT_S = 120

# The file, the bug, a text that occurs once in the file, and what replaces it.
MUTANTS = [
    ("cursor", "forgets gaps without waiting for writers",
     "final_through = MIN(final_through, writer->above);", ""),
    ("cursor", "takes an old writer for a new one",
     "known ? known->above : cursor->highest_at_listing", "cursor->highest_at_listing"),
    ("cursor", "thinks that a new writer has drawn no id yet",
     "known->above : cursor->highest_at_listing", "known->above : cursor->highest_seen"),
    ("cursor", "trusts a read that was cut short",
     "complete ? INT64_MAX : last_found", "INT64_MAX"),
    ("cursor", "lets the gaps of an unwatched writer lie dormant",
     "if (!writer->watched_xid)\n", "if (false)\n"),
    ("cursor", "keeps a read that passed over a watched writer's events",
     "return any_woken;", "return any_woken && false;"),
    ("cursor", "does not wake the gaps of a writer that is no longer listed",
     "stop_watching(cursor, gone);", ";"),
    ("cursor", "does not revisit a released event",
     "ranges_append(&back, ids[i], ids[i]);", "(void)ids;"),
    ("window", "sends two events of a key at once",
     "key->busy = true;", ""),
    ("window", "ignores what the database has set aside",
     "MIN(first_aside_id, key->barrier_id)", "key->barrier_id"),
    ("window", "ignores a failure that is not yet recorded",
     "MIN(first_aside_id, key->barrier_id)", "first_aside_id"),
    ("window", "lets held events past a failure",
     "&& last->id > id;", "&& false;"),
    ("window", "lowers the barrier at the first record",
     "if (key && --key->leaving == 0) {", "if (key && (key->barrier_id = NONE_ASIDE, --key->leaving == 0)) {"),
    ("window", "holds events in order of arrival",
     "while (before && before->id > event->id)", "while (false)"),
    ("window", "forgets followers in the database",
     "key->has_followers |= first_aside_id != NONE_ASIDE;", ""),
    ("window", "sends an event without a key during a hold",
     "if (event->on_hold)\n", "if (false)\n"),
    ("window", "sends an event with a key during a hold",
     "event->on_hold || event->id", "event->id"),
    ("lanes", "takes a nack for an ack",
     "if (!ack)", "if (false)"),
    ("lanes", "takes the ack after a return for success",
     "else if (!event->returned)", "else"),
    ("lanes", "lets a multiple confirm reach too far",
     "lane->unconfirmed->tag <= tag", "lane->unconfirmed->tag <= tag + 1"),
    ("lanes", "sends two events with one message id at once",
     "find_unconfirmed(lane, message_id, strlen(message_id))", "false"),
    ("lanes", "charges every neighbour of a refused event",
     "suspect_count != 1", "suspect_count == 0"),
    ("lanes", "charges a whole queue for one refusal",
     "if (verdict.whole_exchange)", "if (true)"),
    ("lanes", "keeps counting tags on a new channel",
     "lane->last_tag = 0;", ""),
    ("lanes", "sends an expired event",
     "event->expires_at_ms <= now_ms", "false"),
    ("lanes", "expires an event early",
     "event->expires_at_ms <= now_ms", "event->expires_at_ms - 50 <= now_ms"),
]


def simulate(copy: Path, build: str) -> str | None:
    """Build and run the simulation, and return the seed and the promise that it breaks, if any."""
    subprocess.run(["make", "-s", f"BUILD={build}", "WARNINGS=-w", f"{build}/unit-tests"], cwd=copy, check=True)
    run = subprocess.run([copy / build / "unit-tests"], env={**os.environ, "CK_RUN_CASE": "simulation"},
                         capture_output=True, text=True, timeout=TIMEOUT_S)
    if run.returncode == 0:
        return None
    broken = re.search(r"SIMULATION_SEED=\d+.*", run.stdout)
    if not broken:
        sys.exit(f"the simulation failed without naming a seed:\n{run.stdout}{run.stderr}")
    return broken[0]


def main(build: str) -> None:
    with tempfile.TemporaryDirectory() as directory:
        copy = Path(directory)
        shutil.copy2(ROOT / "Makefile", copy)
        for folder in ("relay", "tests/unit", build):
            shutil.copytree(ROOT / folder, copy / folder)
        if broken := simulate(copy, build):
            sys.exit(f"the simulation fails without any mutation: {broken}")

        survivors = 0
        for name, bug, old, new in MUTANTS:
            file = copy / "relay/core" / f"{name}.c"
            source = file.read_text()
            if source.count(old) != 1:
                sys.exit(f"{name} {bug}: {old!r} occurs {source.count(old)} times in {file.name}; update the table")
            file.write_text(source.replace(old, new))
            broken = simulate(copy, build)
            file.write_text(source)
            survivors += not broken
            print(f"{name} {bug}\n    {broken or 'SURVIVED'}", flush=True)
    print(f"{len(MUTANTS) - survivors} of {len(MUTANTS)} mutants caught")
    sys.exit(survivors > 0)


if __name__ == "__main__":
    main(sys.argv[1])
