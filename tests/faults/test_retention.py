"""History goes when its time is up, and takes nothing else with it."""
import datetime
import secrets

import pytest

from support.dumps import OUR_SCHEMAS, drop_schemas, dump, holds, load
from support.every_state import CONFIG, contents, enqueue, make_every_state, payload_of, release_and_receive
from support.stack import Stack
from support.wait import wait_until

# The promise for a history.keep of a few seconds: that, a quarter of it, and a minute.
PATIENCE_S = 65
MIB = 1 << 20


def stored_bytes(stack):
    return stack.one("SELECT sum(pg_total_relation_size(relid)) FROM pg_partition_tree('outbox.message')")


def publish_a_mebibyte(stack):
    """Returns the first message id."""
    payload = secrets.token_bytes(4096)
    sent = stack.sql("SELECT outbox.enqueue_bytes('', 'q', %s) FROM generate_series(1, 256)", [payload])
    stack.received_ids(len(sent))
    return sent[0][0]


def is_known(stack, message_id):
    return bool(stack.sql("SELECT FROM outbox.event_status WHERE message_id = %s", [message_id]))


def wait_until_gone(stack, message_id):
    """Returns the time at which it left the views."""
    wait_until(lambda: not is_known(stack, message_id), f"{message_id} to leave history", PATIENCE_S)
    left_at = stack.one("SELECT clock_timestamp()")
    wait_until(lambda: not holds(stack, payload_of(message_id)), f"{message_id} to leave the tables", PATIENCE_S)
    return left_at


def undelivered(stack):
    return [row for row in contents(stack, "outbox.event_detail") if row["place"] not in ("history", "inbox")]


def test_history_and_its_disk_space_go_after_history_keep_and_not_before(stack):
    stack.relay(history_keep="3s")
    empty = stored_bytes(stack)
    publish_a_mebibyte(stack)
    settled_at = stack.wait_for_state(enqueue(stack, "last"), "published")["settled_at"]
    assert stored_bytes(stack) > empty + MIB
    assert wait_until_gone(stack, "last") - settled_at >= datetime.timedelta(seconds=3)
    wait_until(lambda: stored_bytes(stack) < empty + MIB // 4, "the space to be returned", PATIENCE_S)


def test_undelivered_events_neither_keep_history_nor_go_with_it(stack):
    make_every_state(stack)
    stack.relay(CONFIG, history_keep="1s")
    wait_until(lambda: stack.one("SELECT count(*) FROM outbox.event") == 0, "the relay to catch up")
    stack.received_ids(2)
    before = undelivered(stack)
    for n in range(3):
        enqueue(stack, f"round {n}")
        stack.received_ids(1)
        wait_until_gone(stack, f"round {n}")
    left_in_history = stack.sql("SELECT message_id FROM outbox.history")
    assert not any(holds(stack, payload_of(name)) for name in ("published", "discarded", "cancelled", "expired"))
    assert undelivered(stack) == before
    release_and_receive(stack, pending=False)
    assert left_in_history == []


def test_an_event_published_late_gets_its_whole_time(stack):
    stack.relay(history_keep="3s", retry_max_attempts="1")
    enqueue(stack, "late", "nowhere")
    stack.wait_for_state(enqueue(stack, "early"), "published")
    stack.wait_for_state("late", "review")
    stack.broker.queue("nowhere")
    wait_until(lambda: stack.one("SELECT now() > min(enqueued_at) + '2 s' FROM outbox.event_status"), "time to pass")
    stack.cli("review", "retry", "late")
    settled_at = stack.wait_for_state("late", "published")["settled_at"]

    def whole_or_gone():
        payloads = stack.sql("SELECT payload FROM outbox.event_detail WHERE message_id = 'late'")
        assert payloads in ([], [(payload_of("late"),)])
        return not payloads

    wait_until(whole_or_gone, "it to leave history", PATIENCE_S)
    assert wait_until_gone(stack, "late") - settled_at >= datetime.timedelta(seconds=3)
    assert not holds(stack, payload_of("early"))


def test_a_snapshot_from_before_a_truncation_stays_whole_for_its_reader_and_for_pg_dump(stack):
    make_every_state(stack)
    before = contents(stack, "outbox.event_detail")
    # Like pg_dump at its start, it has a snapshot and no locks.
    reader = stack.connect(autocommit=True)
    reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
    (snapshot,) = reader.execute("SELECT pg_export_snapshot()").fetchone()

    relay = stack.relay(CONFIG, history_keep="1s")
    release_and_receive(stack)
    # Another database shows how long retention takes when nothing holds it up.
    with Stack(stack.postgres, stack.rabbitmq) as other:
        other.relay(history_keep="1s")
        for n in range(2):
            wait_until_gone(other, enqueue(other, f"round {n}"))

    script = dump(stack, *OUR_SCHEMAS, f"--snapshot={snapshot}")
    assert sorted(reader.execute("SELECT message_id, payload FROM outbox.event_detail"), key=str) == sorted(
        ((row["message_id"], row["payload"]) for row in before), key=str)
    reader.close()
    wait_until_gone(stack, "pending 1")

    relay.stop()
    drop_schemas(stack)
    load(stack, script)
    assert contents(stack, "outbox.event_detail") == before


def test_max_size_removes_the_oldest_history_early_and_nothing_undelivered(stack):
    stack.relay(history_max_size="4MiB", history_keep="7d", idempotency_keep="1s", retry_max_attempts="1")
    stack.wait_for_state(enqueue(stack, "in review", "nowhere"), "review")
    empty, oldest = stored_bytes(stack), publish_a_mebibyte(stack)
    for _ in range(7):
        publish_a_mebibyte(stack)
    wait_until(lambda: stored_bytes(stack) < empty + 4 * MIB, "history to fit", PATIENCE_S)
    assert not is_known(stack, oldest)

    stack.broker.queue("nowhere")
    stack.cli("review", "retry", "in review")
    assert [message.body.decode() for message in stack.broker.take("nowhere", 1)] == [payload_of("in review")]


def test_max_size_removes_nothing_while_history_fits(stack):
    stack.relay(history_max_size="1GiB", idempotency_keep="1s")
    kept = publish_a_mebibyte(stack)
    # The janitor forgets idempotency keys in the same rounds.
    for _ in range(2):
        first = stack.enqueue(idempotency_key="k")
        wait_until(lambda: stack.enqueue(idempotency_key="k") != first, "a round of the janitor")
    assert is_known(stack, kept)


@pytest.mark.parametrize("keep, level", [("1m", "ok"), ("36500d", "warning")])
def test_health_projects_the_size_of_history_and_warns_long_before_it_is_reached(stack, keep, level):
    stack.relay(history_keep=keep, idempotency_keep="1s")
    publish_a_mebibyte(stack)
    wait_until(lambda: stack.sql("TABLE outbox.slot"), "the relay to start measuring")
    publish_a_mebibyte(stack)
    (check,) = wait_until(lambda: stack.rows("""SELECT * FROM outbox.health WHERE "check" = 'table_size'
                                                AND detail LIKE '%%at the current rate%%' AND level = %s""", [level]))
    assert level == "ok" or "history.keep" in check["advice"]


def test_a_publication_of_all_tables_breaks_nothing(stack):
    stack.as_superuser("CREATE PUBLICATION everything FOR ALL TABLES")
    make_every_state(stack)
    stack.relay(CONFIG, history_keep="1s", idempotency_keep="1s", audit_keep="1s", inbox_keep_payloads="1s")
    stack.cli("review", "restore", "--all", "--yes", expect=None)
    release_and_receive(stack)
    wait_until_gone(stack, "edited")
    assert not any("replica identity" in relay.log() for relay in stack.relays)
