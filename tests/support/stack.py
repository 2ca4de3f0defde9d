"""What one test works with: a database, a vhost, and the relays between them."""
import contextlib
import json
import secrets
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import psycopg
from psycopg.rows import dict_row

from support import program
from support.client import Client
from support.program import PROGRAM, Relay
from support.servers import Postgres, RabbitMQ
from support.wait import wait_until
from support.workspace import Workspace

Params = Sequence[Any] | None


class Database:
    """A new database, owned by an ordinary role of the same name."""

    def __init__(self, postgres: Postgres, options: str = "") -> None:
        self.postgres = postgres
        self.name = f"test_{secrets.token_hex(4)}"
        self.env = {"OUTBOX_DATABASE_URL": postgres.url(self.name, self.name)}
        self._options = options
        self._connections: list[psycopg.Connection[Any]] = []
        self._own: psycopg.Connection[Any] | None = None

    def __enter__(self) -> Any:
        with psycopg.connect(self.postgres.url(), autocommit=True) as admin:
            admin.execute(f"CREATE ROLE {self.name} LOGIN")
            admin.execute(f"CREATE DATABASE {self.name} OWNER {self.name} {self._options}")
        return self

    def __exit__(self, *_: object) -> None:
        for connection in self._connections:
            connection.close()
        if self.postgres.running:
            with psycopg.connect(self.postgres.url(), autocommit=True) as admin:
                admin.execute(f"DROP DATABASE {self.name} WITH (FORCE)")

    def connect(self, autocommit: bool = False, user: str | None = None) -> psycopg.Connection[Any]:
        connection = psycopg.connect(self.postgres.url(self.name, user or self.name), autocommit=autocommit,
                                     client_encoding="UTF8", prepare_threshold=None)
        self._connections.append(connection)
        return connection

    def reconnect(self) -> None:
        self._own = None

    def move_to(self, postgres: Postgres) -> None:
        """Carry on with this database's copy on another server. Relays that are running keep their URL."""
        self.postgres = postgres
        self.env["OUTBOX_DATABASE_URL"] = postgres.url(self.name, self.name)
        self.reconnect()

    @property
    def connection(self) -> psycopg.Connection[Any]:
        if not self._own or self._own.closed:
            self._own = self.connect(autocommit=True)
        return self._own

    def sql(self, query: str, params: Params = None) -> list[tuple[Any, ...]]:
        cursor = self.connection.execute(query, params)
        return cursor.fetchall() if cursor.description is not None else []

    def rows(self, query: str, params: Params = None) -> list[dict[str, Any]]:
        return self.connection.cursor(row_factory=dict_row).execute(query, params).fetchall()

    def one(self, query: str, params: Params = None) -> Any:
        rows = self.sql(query, params)
        return rows[0][0] if rows else None

    def as_superuser(self, query: str) -> list[tuple[Any, ...]]:
        with psycopg.connect(self.postgres.url(self.name), autocommit=True) as admin:
            cursor = admin.execute(query)
            return cursor.fetchall() if cursor.description is not None else []

    def new_role(self) -> str:
        role = f"role_{secrets.token_hex(4)}"
        self.as_superuser(f"CREATE ROLE {role} LOGIN")
        return role

    def enqueue(self, routing_key: str = "q", payload: str | bytes = "{}", exchange: str = "",
                on: psycopg.Connection[Any] | None = None, **named: Any) -> str:
        function = "enqueue_bytes" if isinstance(payload, bytes) else "enqueue"
        if isinstance(named.get("headers"), dict):
            named["headers"] = json.dumps(named["headers"])
        query = f"SELECT outbox.{function}(%s, %s, %s{''.join(f', {name} => %s' for name in named)})"
        values = [exchange, routing_key, payload, *named.values()]
        return (on or self.connection).execute(query, values).fetchall()[0][0]

    def load(self, count: int, routing_key: str = "'q'", key: str = "NULL", exchange: str = "''",
             pad: int = 0) -> list[str]:
        """Commit events in one statement, and return their ids in order. The arguments are SQL over `n`."""
        return [row[0] for row in self.sql(f"""
            INSERT INTO outbox.event (exchange, routing_key, ordering_key, payload)
            SELECT {exchange}, {routing_key}, {key}, json_build_object('n', n, 'pad', repeat('x', {pad}))
            FROM generate_series(1, {count}) n RETURNING message_id""")]

    def tamper(self, message_id: str, assignments: str) -> None:
        """Change a pending event past every check: its message, and its delivery if that has the columns too."""
        (event_id,) = self.sql(f"UPDATE outbox.message SET {assignments} WHERE message_id = %s RETURNING id",
                               [message_id])[0]
        shared = "enqueued_at, deliver_at, expires_at, exchange, routing_key"
        self.sql(f"UPDATE outbox.delivery d SET ({shared}) = (SELECT {shared} FROM outbox.message m WHERE m.id = d.id) "
                 "WHERE id = %s", [event_id])

    def status(self, message_id: str) -> dict[str, Any]:
        (row,) = self.rows("SELECT * FROM outbox.event_status WHERE message_id = %s", [message_id])
        return row

    def states(self) -> dict[str, int]:
        return dict(self.sql("SELECT state, count(*) FROM outbox.event_status GROUP BY 1"))

    def wait_for_state(self, message_id: str, state: str) -> dict[str, Any]:
        wait_until(lambda: self.status(message_id)["state"] == state, f"{message_id} to be {state}")
        return self.status(message_id)

    def wait_for_states(self, timeout: float = 60, **expected: int) -> None:
        with contextlib.suppress(AssertionError):
            wait_until(lambda: self.states() == expected, timeout=timeout)
            return
        assert self.states() == expected

    def finding(self, check: str) -> dict[str, Any] | None:
        """This check's row of outbox.health, unless it is ok."""
        rows = self.rows("SELECT * FROM outbox.health WHERE \"check\" = %s AND level <> 'ok'", [check])
        return rows[0] if rows else None

    def wait_for_finding(self, check: str, words: str) -> dict[str, Any]:
        return wait_until(lambda: (found := self.finding(check)) and words in found["detail"] and found,
                          f"the check {check} to say {words!r}")

    @property
    def settings(self) -> dict[str, str]:
        """For Stack.relay, to run one on this database."""
        return {"database_url": self.env["OUTBOX_DATABASE_URL"]}

    def cli(self, *args: object, env: Mapping[str, str] | None = None,
            **options: Any) -> "subprocess.CompletedProcess[str]":
        return program.run(*args, env={**self.env, **(env or {})}, **options)

    def cli_json(self, *args: object, **options: Any) -> Any:
        return json.loads(self.cli(*args, "--json", **options).stdout)


class Stack(Database):
    """A migrated database, and a new vhost with a quorum queue named `q`."""

    def __init__(self, postgres: Postgres, rabbitmq: RabbitMQ, options: str = "") -> None:
        super().__init__(postgres, options)
        self.rabbitmq = rabbitmq
        self.env["OUTBOX_BROKER_URL"] = rabbitmq.url(self.name)
        self.broker = Client(rabbitmq.url(self.name))
        self.relays: list[Relay] = []

    def __enter__(self) -> "Stack":
        super().__enter__()
        self.workspace = Workspace("relays")
        self.rabbitmq.eval(f'ok = rabbit_vhost:add(<<"{self.name}">>, <<"test">>)')
        self.permit("guest")
        self.broker.queue("q")
        self.cli("migrate")
        return self

    def __exit__(self, *details: object) -> None:
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(super().__exit__, *details)
            if self.rabbitmq.running:
                cleanup.callback(self.rabbitmq.eval, f'rabbit_vhost:delete(<<"{self.name}">>, <<"test">>)')
            cleanup.callback(self.workspace.close)
            for relay in self.relays:
                print(f"--- {relay.name}\n{relay.log()[-6000:]}")
                cleanup.callback(relay.finish)

    def permit(self, user: str, write: str = ".*", configure: str = ".*", read: str = ".*") -> None:
        patterns = ", ".join(f"<<{json.dumps(pattern)}>>" for pattern in (configure, write, read))
        self.rabbitmq.eval(f'ok = rabbit_auth_backend_internal:set_permissions(<<"{user}">>, <<"{self.name}">>, '
                           f'{patterns}, <<"test">>)')

    def relay(self, config: str = "", wait_for: str | None = "leading", program: Path = PROGRAM,
              **settings: str) -> Relay:
        """Start a relay. A setting such as retry_max_attempts="2" goes in its environment."""
        env = {**self.env, **{f"OUTBOX_{name.upper()}": value for name, value in settings.items()}}
        relay = Relay(self.workspace, f"relay{len(self.relays) + 1}", env, config, program)
        self.relays.append(relay)
        if wait_for:
            relay.wait_for(wait_for)
        return relay

    def received_ids(self, count: int | None = None, queue: str = "q") -> list[str]:
        return [message.id for message in self.broker.take(queue, count)]

    @contextlib.contextmanager
    def withholding_confirms(self, queue: str = "q") -> Iterator[None]:
        """Suspend a queue's process, which is how a quorum queue without a majority looks to a publisher."""
        process = (f'amqqueue:get_pid(element(2, rabbit_amqqueue:lookup('
                   f'rabbit_misc:r(<<"{self.name}">>, queue, <<"{queue}">>))))')
        self.rabbitmq.eval(f"sys:suspend({process})")
        try:
            yield
        finally:
            self.rabbitmq.eval(f"sys:resume({process})")

    @contextlib.contextmanager
    def alarm(self, resource: str = "memory") -> Iterator[None]:
        raise_it, clear_it = {
            "memory": [f"vm_memory_monitor:set_vm_memory_high_watermark({mark})" for mark in ("0.0", "0.4")],
            "disk": [f"rabbit_disk_monitor:set_disk_free_limit({limit})" for limit in (1 << 60, 10_000_000)],
        }[resource]
        self.rabbitmq.eval(raise_it)
        try:
            wait_until(lambda: self.rabbitmq.eval("rabbit_alarm:get_alarms()") != "[]", "the alarm")
            yield
        finally:
            self.rabbitmq.eval(clear_it)
            wait_until(lambda: self.rabbitmq.eval("rabbit_alarm:get_alarms()") == "[]", "the alarm to clear")
