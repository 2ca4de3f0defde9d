"""Replay, pause, cancel and erase."""
from datetime import datetime, timedelta, timezone

import pytest

from support.wait import wait_until

EXIT_USAGE, EXIT_BAD_INPUT = 64, 65
TOMORROW = datetime.now(timezone.utc) + timedelta(days=1)


def published(stack, count, **options):
    before = stack.states().get("published", 0)
    sent = stack.load(count, **options)
    wait_until(lambda: stack.states().get("published") == before + count)
    stack.broker.take("q", count)
    return sent


def tables_that_hold(stack, text):
    tables = [row[0] for row in stack.sql("SELECT relname FROM pg_class WHERE relkind IN ('r', 'p') "
                                          "AND relnamespace = 'outbox'::regnamespace AND NOT relispartition")]
    return {table for table in tables for form in (text, text.encode().hex())
            if stack.one(f"SELECT true FROM outbox.{table} t WHERE strpos(t::text, %s) > 0", [form])}


def test_replay_publishes_a_time_range_again_in_order(stack):
    stack.relay()
    published(stack, 5)
    since = stack.one("SELECT clock_timestamp()")
    wanted = published(stack, 2500, key="'k'")
    until = stack.one("SELECT clock_timestamp()")
    published(stack, 5)

    assert "say which events" in stack.cli("replay", expect=EXIT_USAGE).stderr
    result = stack.cli("replay", "--since", since.isoformat(), "--until", until.isoformat(), "--yes")
    assert result.stdout == "Replayed 2500 events.\n" and "consumers that de-duplicate will ignore" in result.stderr
    stack.wait_for_states(published=5010)
    assert stack.received_ids() == wanted


def test_replay_by_filter_with_new_ids_does_not_chase_its_own_copies(stack):
    stack.broker.queue("q", "orders")
    stack.relay()
    originals = published(stack, 40, routing_key="'order.' || mod(n, 2)", exchange="'orders'")
    assert stack.cli_json("replay", "--routing-key", "*.1", "--dry-run")["matched"] == 20
    result = stack.cli("replay", "--routing-key", "*.1", "--new-ids", "--rate", "50", "--yes", "--reason", "lost data")
    assert "ignore" not in result.stderr
    stack.wait_for_states(published=60)
    copies = stack.broker.take("q")
    assert {copy.routing_key for copy in copies} == {"order.1"}
    assert len({copy.id for copy in copies} - set(originals)) == 20
    assert stack.cli_json("review", "log", originals[0])[0]["reason"] == "lost data"


def test_replay_takes_only_what_was_published_and_can_still_be(stack):
    stack.relay(retry_max_attempts="1")
    kept, erased, outlived = published(stack, 3)
    stack.wait_for_state(stack.enqueue("nowhere"), "review")
    stack.cli("review", "discard", "--all", "-y")
    stack.sql("SELECT outbox.erase(ARRAY[%s])", [erased])
    stack.tamper(outlived, "expires_at = now()")
    stack.cli("replay", erased, expect=EXIT_BAD_INPUT)
    assert stack.one("SELECT replayed FROM outbox.replay(since => '-infinity')") == 1
    assert stack.received_ids(1) == [kept]


def test_a_pause_of_everything_outlasts_a_restart(stack):
    relay = stack.relay(wait_for="listening")
    assert "Everything is paused" in stack.cli("pause", "--reason", "upgrade").stdout
    assert stack.cli_json("pause")["changed"] is False
    sent = stack.load(300, key="'k'")
    relay.stop()
    stack.relay(wait_for="listening")
    assert "upgrade" in stack.one("SELECT detail FROM outbox.health WHERE \"check\" = 'paused'")
    assert "everything is paused" in stack.cli("resume", "orders", expect=EXIT_BAD_INPUT).stderr
    resumed_at = stack.one("SELECT clock_timestamp()")
    assert stack.cli("resume").stdout == "Nothing is paused.\n"
    stack.wait_for_states(published=300)
    assert stack.received_ids() == sent
    assert stack.one("SELECT min(settled_at) FROM outbox.history") > resumed_at


def test_a_paused_exchange_holds_its_events_and_their_keys_and_no_others(stack):
    stack.broker.queue("q", "mail")
    stack.relay(relay_window_events="128")
    stack.cli("pause", "--exchange", "mail")
    unkeyed = stack.load(400, exchange="'mail'")
    keyed = stack.load(400, exchange="CASE mod(n, 2) WHEN 1 THEN 'mail' ELSE '' END", key="'k'")
    other = stack.enqueue()
    stack.wait_for_states(published=1, pending=800)
    assert stack.received_ids() == [other]
    assert stack.sql("SELECT events, hold FROM outbox.backlog WHERE exchange = 'mail'") == [(600, "paused")]

    stack.cli("resume", "--exchange", "mail")
    stack.wait_for_states(published=801)
    received = stack.received_ids()
    assert sorted(received) == sorted(unkeyed + keyed)
    assert [message_id for message_id in received if message_id in set(keyed)] == keyed
    assert stack.sql("SELECT * FROM outbox.attempt") == []


@pytest.mark.parametrize("action", ["outbox.pause('mail')", "outbox.erase(ARRAY['second'])"])
def test_what_the_relay_has_read_and_not_sent_is_recalled(stack, action):
    stack.broker.queue("slow")
    stack.broker.queue("q", "mail")
    stack.enqueue("slow", ordering_key="k")
    stack.enqueue(exchange="mail", ordering_key="k", message_id="second")
    marker = stack.enqueue(exchange="mail")
    with stack.withholding_confirms("slow"):
        relay = stack.relay()
        assert stack.received_ids(1) == [marker]
        stack.sql(f"SELECT {action}")
        relay.wait_for("broker_connected", 2)
    wait_until(lambda: stack.one("SELECT count(*) FROM outbox.event") == 0)
    assert stack.received_ids() == []


def test_an_event_not_yet_due_is_cancelled_with_the_transaction(db):
    earlier, due = db.enqueue(deliver_at=TOMORROW), db.enqueue()
    writer = db.connect()

    def cancel(message_id):
        return writer.execute("SELECT outbox.cancel(%s)", [message_id]).fetchone()[0]

    assert cancel(earlier)
    writer.rollback()
    assert db.status(earlier)["state"] == "scheduled"

    same_transaction = db.enqueue(deliver_at=TOMORROW, on=writer)
    assert [cancel(each) for each in (earlier, same_transaction, earlier, due)] == [True, True, False, False]
    writer.commit()
    assert db.states() == {"discarded": 2, "pending": 1}


def test_erase_removes_the_data_from_every_table_and_leaves_tombstones(stack):
    secret = {"payload": '"a secret"', "headers": {"who": "a secret"}}
    relay = stack.relay(retry_max_attempts="1")
    ids = [stack.enqueue(**secret, idempotency_key="once"), stack.enqueue("nowhere", **secret, ordering_key="k"),
           stack.enqueue(payload=b"a secret", deliver_at=TOMORROW)]
    follower = stack.enqueue(payload='"public"', ordering_key="k")
    stack.wait_for_states(published=1, review=1, scheduled=1, blocked=1)
    stack.cli("review", "edit", ids[1], "--set-payload", '"a secret, edited"')
    relay.stop()
    stack.cli("replay", ids[0], "--new-ids")
    assert tables_that_hold(stack, "a secret") == {"message", "original"}

    assert stack.one("SELECT outbox.erase(%s, reason => 'request 17')", [ids]) == 4
    assert tables_that_hold(stack, "a secret") == set()
    assert stack.one("SELECT fingerprint FROM outbox.idempotency_key") == b""
    assert stack.enqueue(**secret, idempotency_key="once") == ids[0]
    assert [stack.status(each)["state"] for each in ids] == ["published", "discarded", "discarded"]
    assert "Payload erased" in stack.cli("review", "show", ids[1]).stdout
    stack.cli("review", "restore", ids[1], expect=EXIT_BAD_INPUT)
    stack.relay()
    stack.wait_for_state(follower, "published")


def test_an_original_and_the_audit_log_are_pruned_in_their_time(stack):
    stack.relay(retry_max_attempts="1", history_keep="0s", audit_keep="1s")
    message_id = stack.enqueue("nowhere")
    stack.wait_for_states(review=1)
    stack.cli("review", "edit", message_id, "--set-routing-key", "q")
    wait_until(lambda: tables_that_hold(stack, message_id) == {"message", "aside", "original"})
    stack.cli("review", "retry", message_id)
    wait_until(lambda: tables_that_hold(stack, message_id) == set())
