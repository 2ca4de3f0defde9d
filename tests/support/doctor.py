"""What `outbox-relay doctor` finds wrong with the schema and the rights on it."""
from support.stack import Database

ABOUT_THE_FLOW = {"relay", "paused", "lag", "retrying", "review", "blocked_keys", "inbox"}


def complaints(db: Database) -> list[str]:
    """Each warning or worse, as one line with its advice, but for those about events and relays."""
    return [" ".join(str(value) for value in finding.values())
            for finding in db.cli_json("doctor", expect=None)["checks"]
            if finding["level"] in ("warning", "critical") and finding["check"] not in ABOUT_THE_FLOW]
