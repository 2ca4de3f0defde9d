"""An inbox message in review is itself, and blocks its own key."""
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from support.inbox import complete, fail, receive, take, work_off
from support.wait import wait_until


def send_to_review(db, message_id="m1"):
    assert fail(db.connection, take(db.connection, 1)[message_id], fatal=True) == "review"
    return db.one("SELECT max(id) FROM inbox.review")


def act(db, action, *ids):
    actor = ", 'ann'" if action == "discard" else ""
    return db.sql(f"SELECT * FROM inbox.review_{action}(%s::bigint[]{actor})", [list(ids)])


def test_a_key_is_reported_as_blocked_once_a_message_waits_behind_a_failed_one(db):
    def reports():
        return (db.sql("SELECT queue, ordering_key, blocked_events, id, message_id, state, last_error "
                       "FROM inbox.blocked_keys WHERE blocked_since <= now()"),
                db.sql("SELECT * FROM inbox.blocked_example()"))

    db.sql("SELECT inbox.set_policy('q', '{0}')")
    receive(db.connection)
    fail(db.connection, take(db.connection)["m1"])
    assert reports() == ([], [])
    receive(db.connection, 2, first=2)
    assert reports() == ([("q", "k", 2, None, "m1", "retrying", "no such customer")], [("k", None, False)])
    id = send_to_review(db)
    assert reports() == ([("q", "k", 2, id, "m1", "review", "no such customer")], [("k", id, True)])
    act(db, "discard", id)
    assert reports() == ([], [])


def test_the_oldest_due_message_is_found_in_any_queue_and_one_behind_its_key_is_not_due(db):
    receive(db.connection, 2, queue="a")
    take(db.connection, queue="a")
    assert db.sql("SELECT * FROM inbox.oldest_due()") == []
    for queue in "cb":
        receive(db.connection, queue=queue)
    assert db.sql("SELECT queue FROM inbox.oldest_due()") == [("c",)]


@pytest.mark.parametrize("key", ["'k'", "NULL"])
def test_each_action_reports_only_what_it_could_act_on(db, key):
    receive(db.connection, key=key, message_id="NULL")
    id = send_to_review(db, None)
    done = [(id, "inbox-1")]
    steps = ["restore", "discard", "discard", "retry", "restore", "retry", "retry"]
    assert [act(db, step, id, id, id + 1) for step in steps] == [[], done, [], [], done, done, []]
    assert work_off(db.connection) == [None]


@pytest.mark.parametrize("next_is", ["ready", "taken", "retrying"])
def test_a_restored_message_blocks_its_key_again_and_goes_first(db, next_is):
    receive(db.connection, 3)
    id = send_to_review(db)
    act(db, "discard", id)
    lease = take(db.connection)["m2"] if next_is != "ready" else None
    if next_is == "retrying":
        fail(db.connection, lease)
    act(db, "restore", id)
    assert take(db.connection) == {}
    if lease:
        with pytest.raises(psycopg.Error, match="no longer leased"):
            complete(db.connection, lease)
    act(db, "retry", id)
    assert work_off(db.connection) == ["m1", "m2", "m3"]


def test_several_of_one_key_in_review_go_in_order_whichever_is_retried_first(db):
    receive(db.connection, 3)
    act(db, "discard", first := send_to_review(db))
    second = send_to_review(db, "m2")
    act(db, "restore", first)
    act(db, "retry", second)
    assert take(db.connection) == {}
    act(db, "retry", first)
    assert work_off(db.connection) == ["m1", "m2", "m3"]


def test_a_restore_behind_a_message_that_is_out_is_not_passed_over(db):
    receive(db.connection, 3)
    act(db, "discard", first := send_to_review(db))
    act(db, "discard", second := send_to_review(db, "m2"))
    act(db, "restore", first)
    act(db, "retry", first)
    lease = take(db.connection)["m1"]
    act(db, "restore", second)
    assert fail(db.connection, lease) == "lost"
    assert work_off(db.connection) == ["m1"]


def test_a_restore_during_a_completion_stops_the_message_that_it_lets_go(db):
    receive(db.connection, 3)
    act(db, "discard", id := send_to_review(db))
    worker, operator = db.connect(), db.connect(autocommit=True)
    complete(worker, take(db.connection)["m2"])
    with ThreadPoolExecutor() as pool:
        restoring = pool.submit(operator.execute, "SELECT inbox.review_restore(%s::bigint[])", [[id]])
        wait_until(lambda: db.one("SELECT pg_blocking_pids(%s)", [operator.info.backend_pid]))
        receive(db.connection, first=4)  # the relay does not wait for either
        worker.commit()
        restoring.result()
    assert take(db.connection) == {}


def test_a_message_that_arrives_during_a_discard_is_not_withheld(db):
    receive(db.connection)
    operator = db.connect()
    operator.execute("SELECT inbox.review_discard(%s::bigint[], NULL)", [[send_to_review(db)]])
    receive(db.connection, first=2)
    assert take(db.connection) == {}
    operator.commit()
    assert list(take(db.connection)) == ["m2"]


@pytest.mark.parametrize("part, value", [("exchange", "y"), ("routing_key", ""), ("headers", {}), ("payload", b"\0")])
def test_an_edit_changes_one_part_and_keeps_the_original(db, part, value):
    receive(db.connection)
    id = send_to_review(db)
    (before,) = db.rows("TABLE inbox.message")
    parts = {"exchange": None, "routing_key": None, "headers": None, "payload": None,
             part: "{}" if part == "headers" else value}
    assert db.sql("SELECT * FROM inbox.review_edit(%s::bigint[], %s, %s, %s, %s)", [[id], *parts.values()]) == [
        (id, "m1")]
    assert db.rows("TABLE inbox.message") == [{**before, part: value}]
    assert db.sql("SELECT message_id, enqueued_at, exchange, routing_key, headers, payload_bytes "
                  "FROM outbox.original") == [("m1", before["received_at"], "x", "r", {"key": "k"}, b"body 1")]


def test_erasure_leaves_no_contents_or_reasons_and_frees_the_key(db):
    receive(db.connection, 4, message_id="nullif('m' || n, 'm2')")
    id = send_to_review(db)
    erase = "SELECT * FROM inbox.erase('{m1, inbox-2, inbox-3, unknown}') ORDER BY 1"
    assert db.sql(erase) == [(id, "m1"), (None, "inbox-2")]
    assert db.sql(erase) == act(db, "restore", id) == []
    assert db.sql("SELECT id FROM inbox.message WHERE num_nonnulls(payload, headers, properties) > 0") == [(3,), (4,)]
    ((failure,),) = db.sql("SELECT jsonb_array_elements(failures) FROM inbox.review WHERE discarded_at IS NOT NULL")
    assert sorted(failure) == ["at", "cause", "queue", "source"]
    assert work_off(db.connection) == ["m3", "m4"]


@pytest.mark.parametrize("alices_id, bobs_id, bobs_key", [
    ("'1001'", "'1001'", "'bob'"), ("'1001'", "'1001'", "NULL"), ("NULL", "'inbox-1'", "'bob'")])
def test_erasure_does_not_lose_another_keys_message_that_has_the_same_id(db, alices_id, bobs_id, bobs_key):
    receive(db.connection, key="'alice'", message_id=alices_id)
    receive(db.connection, key=bobs_key, message_id=bobs_id, queue="other")
    work_off(db.connection)
    erase = "SELECT outbox.erase(ARRAY(SELECT message_id FROM outbox.event_detail WHERE ordering_key = 'alice'))"
    with pytest.raises(psycopg.Error, match="different ordering keys share the id"):
        db.sql(erase)
    assert len(work_off(db.connection, "other")) == 1
    assert db.one(erase) == 2


def test_erasing_an_event_does_not_lose_a_received_message_that_has_the_same_id(db):
    db.enqueue(message_id="m1", ordering_key="alice")
    receive(db.connection, key="'bob'")
    with pytest.raises(psycopg.Error, match="different ordering keys share the id"):
        db.sql("SELECT outbox.erase('{m1}')")
    assert db.states() == {"pending": 1} and work_off(db.connection) == ["m1"]


def test_erasing_a_completed_message_does_not_discard_an_event_that_has_the_same_id(db):
    db.enqueue(message_id="m1", ordering_key="alice")
    receive(db.connection, key="'bob'")
    work_off(db.connection)
    with pytest.raises(psycopg.Error, match="different ordering keys share the id"):
        db.sql("SELECT outbox.erase('{m1}')")
    assert db.states() == {"pending": 1}


@pytest.mark.parametrize("key", ["'k'", "NULL"])
def test_erasure_reaches_each_queues_copy_of_a_message(db, key):
    for queue in "ab":
        receive(db.connection, key=key, queue=queue)
    db.enqueue(message_id="m1", ordering_key="k")
    assert db.one("SELECT outbox.erase('{m1}')") == 3
    assert db.sql("TABLE inbox.work") == []
