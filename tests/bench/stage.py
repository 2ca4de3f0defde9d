"""The servers, and a fresh database and queue on them for each run."""
import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pika
import psycopg
from pika.adapters.blocking_connection import BlockingChannel

from bench.workload import QUEUE, Workload
from support.certificates import Authority
from support.ports import LOOPBACK, free_port
from support.servers import Postgres, RabbitMQ
from support.wait import wait_until
from support.workspace import Workspace

DATABASE = "bench"
SINK = "sink"

# Durability is stock. The sizes keep a backlog in memory and a checkpoint out of the timed part.
POSTGRES_SETTINGS = {
    "shared_buffers": "1GB",
    "min_wal_size": "2GB",
    "max_wal_size": "8GB",
    "shared_preload_libraries": "pg_stat_statements",
    "wal_level": "logical",  # for wal-stream
}


@dataclass(frozen=True)
class Servers:
    postgres: Postgres
    rabbitmq: RabbitMQ
    tls_port: int
    ca_file: Path


@contextlib.contextmanager
def start_servers() -> Iterator[Servers]:
    with Postgres(POSTGRES_SETTINGS) as postgres, RabbitMQ() as rabbitmq:
        authority, port = Authority(rabbitmq.directory), free_port()
        own = authority.issue("broker", LOOPBACK)
        rabbitmq.eval(f'rabbit_networking:ensure_ssl(), ok = rabbit_networking:start_ssl_listener('
                      f'{{"{LOOPBACK}", {port}}}, [{{certfile, "{own.cert_file}"}}, {{keyfile, "{own.key_file}"}}, '
                      f'{{verify, verify_none}}], 1, 1)')
        yield Servers(postgres, rabbitmq, port, authority.ca_file)


@dataclass(frozen=True)
class Stage:
    servers: Servers
    workspace: Workspace
    channel: BlockingChannel
    broker_url: str
    database_url: str

    def connect(self, autocommit: bool = True) -> psycopg.Connection[Any]:
        return psycopg.connect(self.database_url, autocommit=autocommit)

    def execute(self, *statements: str) -> None:
        with self.connect() as connection:
            for statement in statements:
                connection.execute(statement)

    def one(self, query: str) -> Any:
        with self.connect() as connection:
            return connection.execute(query).fetchall()[0][0]

    def queue_depth(self, queue: str = QUEUE) -> int:
        return self.channel.queue_declare(queue, passive=True).method.message_count

    @contextlib.contextmanager
    def queue(self, name: str, queue_type: str = "quorum") -> Iterator[None]:
        self.channel.queue_declare(name, durable=True, arguments={"x-queue-type": queue_type})
        yield
        self.channel.queue_delete(name)

    @contextlib.contextmanager
    def on_own_server(self, settings: dict[str, str]) -> Iterator["Stage"]:
        """The same stage, with its database on a new server that has stock settings but for these."""
        with Postgres(settings) as postgres:
            postgres.ask(f"CREATE DATABASE {DATABASE}")
            yield replace(self, servers=replace(self.servers, postgres=postgres), database_url=postgres.url(DATABASE))

    @contextlib.contextmanager
    def sink(self) -> Iterator[None]:
        """A queue named SINK that keeps nothing, for filling history."""
        self.channel.queue_declare(SINK, durable=True, arguments={"x-queue-type": "classic", "x-max-length": 0})
        yield
        self.channel.queue_delete(SINK)


def connect_broker(url: str) -> pika.BlockingConnection:
    # pika answers heartbeats only inside its calls, and a load can take longer than their timeout.
    return pika.BlockingConnection(pika.URLParameters(url + "?heartbeat=0"))


@contextlib.contextmanager
def fresh_stage(servers: Servers, workload: Workload) -> Iterator[Stage]:
    postgres, rabbitmq = servers.postgres, servers.rabbitmq
    broker_url = f"amqps://guest:guest@{LOOPBACK}:{servers.tls_port}" if workload.tls else rabbitmq.url()
    with psycopg.connect(postgres.url(), autocommit=True) as admin, connect_broker(rabbitmq.url()) as amqp:
        admin.execute(f"CREATE DATABASE {DATABASE}")
        stage = Stage(servers, Workspace("bench"), amqp.channel(), broker_url, postgres.url(DATABASE))
        with stage.queue(QUEUE, workload.queue_type), stage.workspace:
            yield stage
        # The broker's log fills over several runs, and would charge its rollover to whichever came last.
        rabbitmq.eval("ra_log_wal:force_roll_over(ra_log_wal)")
        # Dropping a database drops its replication slots, but only those that are idle.
        wait_until(lambda: not admin.execute("SELECT FROM pg_replication_slots WHERE active").rowcount,
                   "the replication slots to be released")
        admin.execute(f"DROP DATABASE {DATABASE} WITH (FORCE)")
