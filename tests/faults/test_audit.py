"""The audit judges every fault test, so it has to be shown to reject what it should."""
import pytest

from support.audit import Ledger, audit
from support.traffic import Traffic

LEDGER = Ledger(committed={"a1": "a", "b1": "b", "a2": "a", "x": None, "y": None},
                rolled_back={"undone"}, in_doubt={"unsure"})
ALL = list(LEDGER.committed)


@pytest.mark.parametrize("arrivals, duplicates", [
    pytest.param(ALL, 0, id="in order"),
    pytest.param(["y", "b1", "x", "a1", "a2"], 0, id="keys and unkeyed events overtake each other"),
    pytest.param([*ALL, "unsure"], 0, id="a commit in doubt went through"),
    pytest.param([*ALL, "a2", "a1"], 2, id="a window is repeated in any order"),
])
def test_audit_accepts_what_is_promised(arrivals, duplicates):
    assert audit(LEDGER, arrivals, charged=["not ours"], interruptions=1, window=2) == duplicates


@pytest.mark.parametrize("arrivals, charged, interruptions, complaint", [
    (ALL[:-1], [], 1, "1 events were lost, such as y"),
    ([*ALL, "undone"], [], 1, "1 never committed, 1 of them rolled back"),
    ([*ALL, "stranger"], [], 1, "1 never committed, 0 of them rolled back"),
    (["a2", *ALL], [], 1, "a1 of key a was overtaken"),
    ([*ALL, "x"], [], 0, "1 duplicates from 0 interruptions"),
    ([*ALL, "x", "x", "y"], [], 1, "3 duplicates from 1 interruptions"),
    (ALL, ["b1"], 1, "1 healthy events spent attempts"),
    (ALL, ["unsure"], 1, "1 healthy events spent attempts"),
])
def test_audit_rejects_each_kind_of_violation(arrivals, charged, interruptions, complaint):
    with pytest.raises(AssertionError, match=complaint):
        audit(LEDGER, arrivals, charged, interruptions, window=2)


def test_undisturbed_traffic_has_every_kind_of_transaction_and_no_duplicates(stack):
    stack.relay()
    with Traffic(stack) as traffic:
        traffic.wait_for_progress(1000)
        traffic.audit(interruptions=0)
    assert traffic.ledger.rolled_back and not traffic.ledger.in_doubt
    assert None in traffic.ledger.committed.values()
    row_ids = dict(stack.sql("SELECT message_id, id FROM outbox.history"))
    in_commit_order = [row_ids[message_id] for message_id in traffic.ledger.committed]
    assert in_commit_order != sorted(in_commit_order)


def test_a_message_taken_from_the_real_queue_is_missed(stack):
    stack.relay()
    with Traffic(stack) as traffic:
        traffic.wait_for_progress(10)
        stack.broker.take("q", 1)
        with pytest.raises(AssertionError, match="1 events were lost"):
            traffic.audit(interruptions=0)
