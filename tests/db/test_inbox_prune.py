"""What inbox.keep and inbox.keep_payloads remove, and what they leave."""
import pytest

from support.inbox import complete, fail, receive, take, work_off

HOUR_MS = 3_600_000


def prune(on, keep=100, keep_payloads=1, keep_discarded=1):
    """The times are in hours. Returns the number of batches."""
    batches = 1
    while on.execute("SELECT inbox.prune(%s, %s, %s)",
                     [hours * HOUR_MS for hours in (keep, keep_payloads, keep_discarded)]).fetchone()[0]:
        batches += 1
    return batches


def age(db, condition="true"):
    db.sql(f"UPDATE inbox.message SET received_at = received_at - interval '2h' WHERE {condition}")


def with_payload(db):
    return db.one("SELECT ARRAY(SELECT message_id FROM inbox.message WHERE payload IS NOT NULL ORDER BY id)")


def test_a_payload_goes_when_it_is_old_and_completed_and_its_id_still_stops_a_duplicate(db):
    receive(db.connection, 3, key="n")
    taken = take(db.connection)
    complete(db.connection, taken["m2"])
    complete(db.connection, taken["m3"])
    age(db, "id < 3")
    prune(db.connection, keep_payloads=0)
    assert with_payload(db) == ["m1", "m2", "m3"]
    prune(db.connection)
    assert with_payload(db) == ["m1", "m3"]

    complete(db.connection, taken["m1"])
    age(db, "id = 3")
    prune(db.connection)
    receive(db.connection, 3)
    assert with_payload(db) == work_off(db.connection) == db.sql("TABLE inbox.payload_spared") == []


@pytest.mark.parametrize("times", [{"keep": 1}, {"keep_payloads": 1}], ids=["message", "payload"])
def test_a_discarded_message_stays_whole_for_its_own_time_and_its_original_goes_with_it(db, times):
    receive(db.connection, 2, key="n")
    age(db)
    for lease in take(db.connection).values():
        fail(db.connection, lease, fatal=True)
    db.sql("SELECT inbox.review_edit(array_agg(id), NULL, NULL, NULL, 'mended') FROM inbox.review")
    db.sql("SELECT inbox.review_discard(array_agg(id), NULL) FROM inbox.review WHERE message = 2")
    prune(db.connection, **times)
    assert with_payload(db) == ["m1", "m2"]

    db.sql("UPDATE inbox.review SET discarded_at = discarded_at - interval '2h'")
    operator = db.connect()
    operator.execute("SELECT inbox.review_restore(array_agg(id)) FROM inbox.review")
    prune(db.connection, **times)
    assert with_payload(db) == ["m1", "m2"]
    operator.rollback()

    prune(db.connection, **times)
    assert with_payload(db) == ["m1"]
    assert db.sql("SELECT message FROM inbox.review") == [(1,)]
    db.sql("SELECT outbox.turn_ring(%s, 0), outbox.prune_originals()", [HOUR_MS])
    assert db.sql("SELECT message_id FROM outbox.original") == [("m1",)]


def test_pruning_works_in_batches_and_does_not_read_again_what_it_has_done(db):
    receive(db.connection, 9000, key="NULL")
    db.sql("SELECT inbox.complete(id, attempt) FROM inbox.take('q', 9000)")
    receive(db.connection, first=9001)
    age(db)
    assert prune(db.connection) == 5 and with_payload(db) == ["m9001"]

    janitor = db.connect()
    assert prune(janitor) == 1
    # The look for messages past inbox.keep reads one batch.
    assert janitor.execute("SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables "
                           "WHERE relid = 'inbox.message'::regclass").fetchone()[0] < 2100
    janitor.commit()
    assert prune(db.connection, keep=1) == 5
    assert db.sql("SELECT message_id FROM inbox.message") == [("m9001",)]


def test_payloads_still_go_after_the_sequence_is_reset(db):
    for first in (1, 3):
        receive(db.connection, 2, first=first)
        work_off(db.connection)
        age(db)
        prune(db.connection)
        assert with_payload(db) == []
        prune(db.connection, keep=1)
        db.sql("ALTER SEQUENCE inbox.message_id_seq RESTART")
