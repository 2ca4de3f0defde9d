"""An application that keeps committing while things break, and the audit of what became of its events."""
import itertools
import random
import secrets
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import psycopg

from support.audit import DEFAULT_WINDOW, Ledger, audit
from support.stack import Stack
from support.wait import wait_until

KEYS_PER_WRITER = 25
EVENTS_PER_TRANSACTION = (1, 1, 1, 2, 5, 10)
UNKEYED_SHARE = 0.2
ROLLBACK_SHARE = 0.1
LINGERING_SHARE = 0.1  # these stay open for a moment, so that later ids commit first
LINGER_S = 0.02
RECONNECT_PAUSE_S = 0.05

ENQUEUE = """
    SELECT outbox.enqueue(%s, routing_key, json_build_object('pad', repeat('x', %s)),
                          message_id => message_id, ordering_key => ordering_key)
    FROM unnest(%s::text[], %s::text[], %s::text[]) AS event (message_id, ordering_key, routing_key)"""

OUTAGES = (psycopg.OperationalError, psycopg.errors.ReadOnlySqlTransaction)


class Traffic:
    """Writers that run from the start of a `with` block until `stop` or `audit`.

    Events go to `exchange` with one of `routing_keys`, and must end up in `queues`, which by default are named like
    the routing keys. An ordering key has one writer and one routing key, so its order is known and can be seen.
    The queues are read once, at the end, so a fault cannot make the consumer itself see a message twice.
    """

    def __init__(self, stack: Stack, url: str | None = None, routing_keys: Sequence[str] = ("q",), exchange: str = "",
                 queues: Sequence[str] | None = None, writers: int = 3, pause_s: float = 0.01, pad: int = 0) -> None:
        self.stack = stack
        self.url = url or stack.postgres.url(stack.name, stack.name)
        self.ledger = Ledger()
        self.arrivals: list[str] = []
        self._routing_keys, self._exchange, self._queues = routing_keys, exchange, queues or routing_keys
        self._writer_count, self._pause_s, self._pad = writers, pause_s, pad
        self._name = secrets.token_hex(3)
        self._stopping = threading.Event()
        self._writers: list[Future[None]] = []
        self._observer: psycopg.Connection[Any] | None = None

    def __enter__(self) -> "Traffic":
        pool = ThreadPoolExecutor(max(self._writer_count, 1))
        self._writers = [pool.submit(self._write, f"{self._name}-{n}") for n in range(self._writer_count)]
        pool.shutdown(wait=False)
        return self

    def __exit__(self, *_: object) -> None:
        if self._observer:
            self._observer.close()
        self.stop()

    def stop(self) -> None:
        self._stopping.set()
        for writer in self._writers:
            writer.result(timeout=30)

    def load(self, count: int, pad: int = 0) -> None:
        """Commit a backlog of events without keys for the first routing key, in one transaction."""
        message_ids = [f"{self._name}-{secrets.token_hex(8)}" for _ in range(count)]
        with self._connect(autocommit=True) as connection:
            connection.execute(ENQUEUE, [self._exchange, pad, message_ids, [], [self._routing_keys[0]] * count])
        self.ledger.committed.update(dict.fromkeys(message_ids))

    def published(self) -> int:
        return wait_until(lambda: self._ask("SELECT count(*) FROM outbox.history WHERE {ours}"), "the database")[0]

    def wait_for_progress(self, count: int = 100, timeout: float = 60) -> None:
        """Wait until `count` more events have been published."""
        goal = self.published() + count
        wait_until(lambda: self.published() >= goal, f"{count} more events to be published", timeout)

    def wait_for_commits(self, count: int = 100, timeout: float = 60) -> None:
        """Wait until `count` more events have been committed."""
        goal = len(self.ledger.committed) + count
        wait_until(lambda: len(self.ledger.committed) >= goal, f"{count} more events to be committed", timeout)

    def audit(self, interruptions: int, window: int = DEFAULT_WINDOW, timeout: float = 60) -> int:
        """Stop writing, let the outbox drain, and hold the arrivals to the promises. Returns the duplicates."""
        self.stop()
        assert self.ledger.committed, "the writers committed nothing"
        wait_until(lambda: self._ask("SELECT count(*) FROM outbox.event_status WHERE {ours} "
                                     "AND state IN ('pending', 'retrying')") == (0,), "the outbox to drain", timeout)
        (charged,) = wait_until(lambda: self._ask(
            "SELECT ARRAY(SELECT message_id FROM outbox.attempt WHERE {ours})"), "the database")
        for queue in self._queues:
            self.arrivals += self.stack.received_ids(queue=queue)
        duplicates = audit(self.ledger, self.arrivals, charged, interruptions, window)
        print(f"audit: {len(self.ledger.committed)} events committed, {duplicates} duplicates")
        return duplicates

    def _connect(self, autocommit: bool) -> psycopg.Connection[Any]:
        return psycopg.connect(self.url, autocommit=autocommit, connect_timeout=2, client_encoding="UTF8",
                               prepare_threshold=None)

    def _ask(self, query: str) -> tuple[Any, ...] | None:
        """One row, or None while the database is away."""
        for writer in self._writers:
            if writer.done():
                writer.result()
        try:
            if not self._observer or self._observer.closed:
                self._observer = self._connect(autocommit=True)
            return self._observer.execute(query.format(ours=f"message_id LIKE '{self._name}-%'")).fetchone()
        except psycopg.OperationalError:
            return None

    def _write(self, writer: str) -> None:
        chance = random.Random()
        message_ids = (f"{writer}-{n}" for n in itertools.count())
        while not self._stopping.is_set():
            try:
                with self._connect(autocommit=False) as connection:
                    while not self._stopping.wait(self._pause_s):
                        self._transact(connection, writer, message_ids, chance)
            except OUTAGES:
                self._stopping.wait(RECONNECT_PAUSE_S)

    def _transact(self, connection: psycopg.Connection[Any], writer: str, message_ids: Iterator[str],
                  chance: random.Random) -> None:
        slots = chance.choices(range(KEYS_PER_WRITER), k=chance.choice(EVENTS_PER_TRANSACTION))
        events = {next(message_ids): None if chance.random() < UNKEYED_SHARE else f"{writer}-key{slot}"
                  for slot in slots}
        routing_keys = [self._routing_keys[slot % len(self._routing_keys)] for slot in slots]

        self.ledger.rolled_back.update(events)  # unless it gets as far as COMMIT
        connection.execute(ENQUEUE, [self._exchange, self._pad, list(events), list(events.values()), routing_keys])
        if chance.random() < LINGERING_SHARE:
            self._stopping.wait(LINGER_S)
        if chance.random() < ROLLBACK_SHARE:
            connection.rollback()
            return
        self.ledger.rolled_back.difference_update(events)
        self.ledger.in_doubt.update(events)
        connection.commit()
        self.ledger.in_doubt.difference_update(events)
        self.ledger.committed.update(events)
