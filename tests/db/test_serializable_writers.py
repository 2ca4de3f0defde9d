"""Writers at the SERIALIZABLE level."""
import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

WRITERS = 4
ROUNDS = 30

WAYS = {
    "plain": "SELECT outbox.enqueue('', 'q', '{}', ordering_key => 7)",
    "message_id": "SELECT outbox.enqueue('', 'q', '{}', message_id => gen_random_uuid()::text)",
    "deliver_at": "SELECT outbox.enqueue('', 'q', '{}', ordering_key => 7, deliver_at => now() + '1 day')",
    "idempotency_key": "SELECT outbox.enqueue('', 'q', '{}', idempotency_key => gen_random_uuid()::text)",
    "INSERT": "INSERT INTO outbox.event (exchange, routing_key, payload) VALUES ('', 'q', '{}') RETURNING id",
    "INSERT with deliver_at": "INSERT INTO outbox.event (exchange, routing_key, payload, deliver_at) "
                              "VALUES ('', 'q', '{}', now() + '1 day')",
}


@pytest.mark.parametrize("way", WAYS)
def test_writers_that_only_enqueue_never_abort_one_another(db, way):
    def write(connection):
        connection.isolation_level = psycopg.IsolationLevel.SERIALIZABLE
        try:
            for n in range(ROUNDS):
                # Whatever is deferred to the commit then overlaps for certain, and not just by chance.
                if n % 2:
                    connection.execute("SET CONSTRAINTS ALL IMMEDIATE")
                # Each writes both before and after each of the others.
                for _ in range(2):
                    connection.execute(WAYS[way])
                    together.wait()
                connection.commit()
        except psycopg.Error:
            together.abort()
            raise

    db.sql("ANALYZE")  # small tables invite whole scans, which conflict with every insert
    together = threading.Barrier(WRITERS, timeout=30)
    with ThreadPoolExecutor(WRITERS) as pool:
        writers = [pool.submit(write, db.connect()) for _ in range(WRITERS)]
    assert [writer.exception() for writer in writers] == [None] * WRITERS
    assert sum(db.states().values()) == WRITERS * ROUNDS * 2
