"""The inbox's SQL, called as the relay and the workers call it."""
from typing import Any

import psycopg

Connection = psycopg.Connection[Any]


def receive(on: Connection, count: int = 1, key: str = "'k'", first: int = 1, queue: str = "q",
            message_id: str = "'m' || n") -> None:
    """Store one batch. `key` and `message_id` are SQL over `n`, which counts from `first`."""
    on.execute(f"""
        SELECT inbox.receive(%s, 'key', array_agg(convert_to('body ' || n, 'UTF8')), array_agg('raw'::bytea),
                             array_agg(({message_id})::text), NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL,
                             array_agg('x'::text), array_agg('r'::text), NULL, NULL, NULL,
                             array_agg(jsonb_build_object('key', ({key})::text)::text))
        FROM generate_series({first}, {first + count - 1}) n""", [queue])


def take(on: Connection, count: int = 100, lease: str = "1h", queue: str = "q") -> dict[str, tuple[int, int]]:
    """The id and attempt of each message taken, by message id."""
    rows = on.execute("SELECT message_id, id, attempt FROM inbox.take(%s, %s, %s)", [queue, count, lease])
    return {message_id: (id, attempt) for message_id, id, attempt in rows}


def complete(on: Connection, lease: tuple[int, int]) -> None:
    on.execute("SELECT inbox.complete(%s, %s)", lease)


def fail(on: Connection, lease: tuple[int, int], fatal: bool = False) -> str:
    return on.execute("SELECT inbox.fail(%s, %s, 'no such customer', %s)", [*lease, fatal]).fetchall()[0][0]


def work_off(on: Connection, queue: str = "q") -> list[str]:
    """Complete all that can be taken, and return the message ids in that order."""
    done = []
    while taken := take(on, queue=queue):
        for message_id, lease in taken.items():
            complete(on, lease)
            done.append(message_id)
    return done
