"""Of each key, one message is out at a time, in order, and the next is never withheld."""
import itertools
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from psycopg import IsolationLevel

from support.inbox import complete, fail, receive, take, work_off
from support.wait import wait_until

LEVELS = [IsolationLevel.READ_COMMITTED, IsolationLevel.REPEATABLE_READ, IsolationLevel.SERIALIZABLE]
at_every_level = pytest.mark.parametrize("level", LEVELS, ids=lambda level: level.name)


def connect(db, level=IsolationLevel.READ_COMMITTED):
    """A connection on which waiting for another is an error."""
    connection = db.connect()
    connection.execute("SET lock_timeout = '5s'")
    connection.commit()
    connection.isolation_level = level
    return connection


def interleavings(*scripts):
    """Every order of the steps that keeps each script's own order."""
    turns = [index for index, script in enumerate(scripts) for _ in script]
    for order in sorted(set(itertools.permutations(turns))):
        remaining = [iter(script) for script in scripts]
        yield [next(remaining[index]) for index in order]


@at_every_level
def test_take_reads_no_more_behind_a_long_line_than_behind_a_short_one(db, level):
    def rows_read(queue, batches):
        for batch in range(batches):
            receive(db.connection, 20, first=batch * 20, queue=queue)
        receive(db.connection, key="'other'", first=-1, queue=queue)
        db.sql("ANALYZE")
        worker = connect(db, level)
        taken = take(worker, queue=queue)
        assert list(taken) == ["m0", "m-1"]
        complete(worker, taken["m0"])
        complete(worker, taken["m-1"])
        assert list(take(worker, queue=queue)) == ["m1"]
        (read,) = worker.execute("SELECT sum(seq_tup_read + idx_tup_fetch) FROM pg_stat_xact_user_tables "
                                 "WHERE schemaname = 'inbox'").fetchone()
        worker.commit()
        return read

    assert 0 < rows_read("long", 300) <= rows_read("a short one", 2) + 10 < 100


@at_every_level
def test_the_next_message_is_due_however_its_arrival_and_a_completion_interleave(db, level):
    worker, relay, poller = connect(db, level), connect(db), connect(db, level)
    held, polled = {}, {}

    def poll():
        polled.update(take(poller))
        poller.commit()

    working = [lambda: worker.execute("SELECT"), lambda: complete(worker, held["m1"]), worker.commit]
    arriving = [lambda: receive(relay, first=2), relay.commit]
    for steps in interleavings(working, arriving, [poll, poll]):
        receive(db.connection)
        held.update(take(db.connection))
        for step in steps:
            step()
            assert not polled or not db.one("SELECT true FROM inbox.work WHERE message_id = 'm1'")
        poll()
        assert list(polled) == ["m2"]
        complete(db.connection, polled.pop("m2"))
        db.sql("DELETE FROM inbox.message")


@at_every_level
def test_a_worker_that_does_everything_in_one_transaction_withholds_nothing(db, level):
    receive(db.connection, 2)
    worker, relay = connect(db, level), connect(db)
    assert work_off(worker) == ["m1", "m2"]
    receive(relay, first=3)
    relay.commit()
    assert take(db.connection) == {}
    worker.commit()
    assert list(take(db.connection)) == ["m3"]


def test_a_completion_that_rolls_back_lets_nothing_pass(db):
    receive(db.connection, 2)
    lease, worker = take(db.connection)["m1"], connect(db)
    complete(worker, lease)
    receive(db.connection, first=3)
    worker.rollback()
    assert take(db.connection) == {}
    complete(db.connection, lease)
    assert work_off(db.connection) == ["m2", "m3"]


def test_a_message_that_is_locked_when_its_turn_comes_gets_it_later(db):
    receive(db.connection)
    worker, operator = connect(db), connect(db)
    complete(worker, take(db.connection)["m1"])
    receive(db.connection, first=2)
    worker.commit()
    operator.execute("SELECT inbox.erase('{m2}')")
    assert take(db.connection) == {}
    operator.rollback()
    assert list(take(db.connection)) == ["m2"]


def test_the_same_key_in_two_queues_is_two_lines(db):
    for queue in "pqr":
        receive(db.connection, 2, queue=queue)
    assert [work_off(db.connection, queue) for queue in "qrp"] == [["m1", "m2"]] * 3


def test_many_workers_at_mixed_levels_keep_each_key_in_order_and_one_at_a_time(db):
    total, keys = 1500, 12
    db.sql("CREATE TABLE done (position bigserial, key text, n integer UNIQUE)")
    stop = threading.Event()

    def fill():
        relay, chance, n = db.connect(autocommit=True), random.Random(0), 0
        while n < total and not stop.is_set():
            # Lines are kept short, since the races are at their ends.
            if relay.execute("SELECT count(*) < 10 FROM inbox.pending").fetchone()[0]:
                count = min(chance.randint(1, 6), total - n)
                receive(relay, count, key=f"abs(mod(hashint4(n), {keys}))", first=n)
                n += count

    def committed(connection, action):
        while True:
            try:
                with connection.transaction():
                    result = action()
                return result
            except (psycopg.errors.SerializationFailure, psycopg.errors.DeadlockDetected):
                pass

    def work(seed):
        worker, observer, chance = connect(db, LEVELS[seed % 3]), db.connect(autocommit=True), random.Random(seed)

        def finish(id, attempt, key, message_id):
            if chance.random() < 0.05:
                return fail(worker, (id, attempt))
            worker.execute("INSERT INTO done (key, n) VALUES (%s, %s)", [key, int(message_id[1:])])
            complete(worker, (id, attempt))

        while not stop.is_set():
            batch = committed(worker, lambda: worker.execute(
                "SELECT id, attempt, ordering_key, message_id FROM inbox.take('q', 2, '1h')").fetchall())
            for message in batch:
                rivals = observer.execute("SELECT id FROM inbox.work WHERE ordering_key = %(key)s AND id <> %(id)s "
                                          "AND (id < %(id)s OR state <> 'blocked')",
                                          {"id": message[0], "key": message[2]}).fetchall()
                assert rivals == []
                committed(worker, lambda: finish(*message))

    db.sql("SELECT inbox.set_policy('q', array_fill(0, '{100}'))")
    with ThreadPoolExecutor(7) as pool:
        jobs = [pool.submit(fill), *(pool.submit(work, seed) for seed in range(6))]
        try:
            wait_until(lambda: any(job.done() and job.exception() for job in jobs)
                       or db.one("SELECT count(*) FROM done") == total, "every message to be done", timeout=120)
        finally:
            stop.set()
    assert [job.exception() for job in jobs] == [None] * 7
    orders = db.sql("SELECT array_agg(n ORDER BY position) FROM done GROUP BY key")
    assert len(orders) == keys and all(order == sorted(order) for (order,) in orders)
    assert take(db.connection) == {} and db.sql("TABLE inbox.backlog") == db.sql("TABLE inbox.reminder") == []


@pytest.mark.parametrize("restart", ["ALTER SEQUENCE inbox.message_id_seq RESTART",
                                     "SELECT setval('inbox.message_id_seq', 2)"])
def test_a_sequence_that_is_behind_neither_fails_nor_reorders(db, restart):
    receive(db.connection, 3)
    db.sql(restart)
    receive(db.connection, 3, first=4)
    assert work_off(db.connection) == [f"m{n}" for n in range(1, 7)]


def test_after_every_table_is_emptied_an_old_lease_is_lost_and_a_failure_is_still_retried(db):
    receive(db.connection)
    old = take(db.connection)["m1"]
    tables = db.one("SELECT string_agg(format('%I.%I', schemaname, tablename), ', ') FROM pg_tables "
                    "WHERE schemaname IN ('outbox', 'inbox')")
    db.sql(f"TRUNCATE {tables} RESTART IDENTITY")
    receive(db.connection, first=2)
    new = take(db.connection)["m2"]
    assert fail(db.connection, old) == "lost"
    assert fail(db.connection, new) == "retrying"


def test_a_key_is_not_blocked_by_a_message_that_was_emptied_out_from_under_it(db):
    receive(db.connection)
    db.sql("TRUNCATE inbox.message")
    receive(db.connection, first=2)
    assert work_off(db.connection) + work_off(db.connection) == ["m2"]


def test_a_line_goes_on_after_its_rows_have_moved(db):
    receive(db.connection, 2, key="n", first=10)
    receive(db.connection, 2)
    receive(db.connection, first=3)
    for _ in range(3):
        taken = take(db.connection)
        db.sql("VACUUM FULL inbox.pending")
        for lease in taken.values():
            complete(db.connection, lease)
    assert list(taken) == ["m3"]


def test_take_returns_what_the_view_shows(db):
    db.sql("""SELECT inbox.receive('q', 'key', '{body}', '{raw}', '{id}', '{a/b}', '{gzip}', '{correlation}', '{reply}',
                                   '{type}', '{1}', '{user}', '{app}', '{x}', '{r}', '{3}', '{2}', '{86400}',
                                   ARRAY['{"key": "k"}'])""")
    db.sql("SELECT inbox.set_policy('q', '{0}')")
    fail(db.connection, take(db.connection)["id"])
    (taken,) = db.rows("SELECT * FROM inbox.take('q')")
    assert None not in taken.values() and [taken] == db.rows("TABLE inbox.work")


def test_an_expired_lease_is_handed_out_alone_and_in_its_turn(db):
    receive(db.connection, 2, key="NULL")
    take(db.connection, lease="1 us")
    receive(db.connection, 2, key="NULL", first=3)
    assert [sorted(take(db.connection)) for _ in range(4)] == [["m1"], ["m2"], ["m3", "m4"], []]
