"""The inbox of release 0.1.0 opens whole."""
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from support.inbox import complete, fail, receive, take, work_off
from support.program import RELEASED
from support.wait import wait_until


@pytest.fixture
def old(empty_db):
    empty_db.cli("migrate", program=RELEASED)
    empty_db.sql("SELECT inbox.set_policy('q', '{3600000}')")
    return empty_db


def act(db, action, message_id, more=""):
    (done,) = db.sql(f"SELECT done FROM outbox.review_{action}("
                     f"ARRAY(SELECT id FROM outbox.event_status WHERE message_id = %s){more})", [message_id])
    assert done == (True,)


def test_pending_messages_go_on_from_every_state(old):
    receive(old.connection, 12, key="mod(n, 4)")
    taken = take(old.connection)
    fail(old.connection, taken["m2"])
    complete(old.connection, taken["m3"])
    complete(old.connection, taken["m4"])
    old.sql("UPDATE inbox.pending SET state = 'blocked', due_at = now() + '1 minute' WHERE id = 8")  # withheld
    receive(old.connection, 2, key="'unread'", first=13)
    receive(old.connection, key="NULL", first=15)
    files = "SELECT pg_relation_filenode('inbox.message'), pg_indexes_size('inbox.message')"
    before = old.sql(files), old.sql("TABLE inbox.message")

    old.cli("migrate")
    assert (old.sql(files), old.sql("TABLE inbox.message")) == before
    receive(old.connection, key="1", first=16)
    assert sorted(work_off(old.connection)[:4]) == ["m13", "m15", "m7", "m8"]
    assert old.sql("SELECT message_id, state FROM inbox.work WHERE state <> 'blocked' ORDER BY id") == [
        ("m1", "taken"), ("m2", "retrying")]
    complete(old.connection, taken["m1"])
    assert work_off(old.connection) == ["m5", "m9", "m16"]


def test_messages_in_review_and_discarded_keep_their_ids_and_edits(old):
    receive(old.connection, 6, key="n")
    for lease in take(old.connection).values():
        fail(old.connection, lease, fatal=True)
    receive(old.connection, 3, key="n - 6", first=7)
    ids = dict(old.sql("SELECT message_id, id FROM outbox.review"))
    act(old, "edit", "m1", """, payload => '"mended"', headers => '{"a": 1}'""")
    act(old, "edit", "m2", ", exchange => 'y', routing_key => 's'")
    for message_id in ("m2", "m3", "m5"):
        act(old, "discard", message_id, ", actor => 'ann'")
    act(old, "restore", "m3")
    old.sql("SELECT outbox.erase('{m4}')")
    old.sql("DELETE FROM inbox.message WHERE message_id = 'm5'")  # as pruning did
    old.sql("DELETE FROM outbox.review WHERE message_id = 'm6'")

    old.cli("migrate")
    assert old.sql("SELECT r.id, m.queue, m.ordering_key, m.exchange, m.payload, r.discarded_by, "
                   "r.failures -> 0 ->> 'reason' FROM inbox.review r JOIN inbox.message m ON m.id = r.message "
                   "ORDER BY m.message_id") == [
        (ids["m1"], "q", "1", "x", b'"mended"', None, "no such customer"),
        (ids["m2"], "q", "2", "y", b"body 2", "ann", "no such customer"),
        (ids["m3"], "q", "3", "x", b"body 3", None, "no such customer"),
        (ids["m4"], "q", "4", "x", None, old.name, None),
        (ids["m5"], "q", "5", "x", b"body 5", "ann", "no such customer")]
    assert old.one("SELECT headers FROM inbox.message WHERE message_id = 'm1'") == {"a": 1}
    assert sorted(work_off(old.connection)) == ["m6", "m8"]
    for action in ("restore", "retry"):
        old.sql(f"SELECT inbox.review_{action}(%s::bigint[])", [list(ids.values())])
    done = work_off(old.connection)
    assert (sorted(done[:4]), sorted(done[4:])) == (["m1", "m2", "m3", "m5"], ["m7", "m9"])


def test_an_old_arrival_that_waits_for_the_upgrade_stores_nothing(old):
    script = old.cli("migrate", "--print").stdout
    migrator, relay = old.connect(), old.connect(autocommit=True)
    migrator.execute(script)
    with ThreadPoolExecutor() as pool:
        arrival = pool.submit(receive, relay, 2)
        wait_until(lambda: old.one("SELECT pg_blocking_pids(%s)", [relay.info.backend_pid]))
        migrator.commit()
        assert isinstance(arrival.exception(), psycopg.Error)
    receive(relay, 2)
    assert list(take(relay)) == ["m1"]
