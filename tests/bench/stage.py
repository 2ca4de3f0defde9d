"""The servers, and a fresh database and queue on them for each run."""
import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

import pika
import psycopg
from pika.adapters.blocking_connection import BlockingChannel

from bench.workload import QUEUE
from support.servers import Postgres, RabbitMQ
from support.wait import wait_until
from support.workspace import Workspace

DATABASE = "bench"

# Durability is stock. The sizes keep a backlog in memory and a checkpoint out of the timed part.
POSTGRES_SETTINGS = {
    "shared_buffers": "1GB",
    "max_wal_size": "8GB",
    "shared_preload_libraries": "pg_stat_statements",
    "wal_level": "logical",  # for wal-stream
}


@dataclass(frozen=True)
class Stage:
    postgres: Postgres
    rabbitmq: RabbitMQ
    workspace: Workspace
    channel: BlockingChannel

    @property
    def database_url(self) -> str:
        return self.postgres.url(DATABASE)

    @property
    def broker_url(self) -> str:
        return self.rabbitmq.url()

    def execute(self, *statements: str) -> None:
        with psycopg.connect(self.database_url, autocommit=True) as connection:
            for statement in statements:
                connection.execute(statement)

    def queue_depth(self) -> int:
        return self.channel.queue_declare(QUEUE, passive=True).method.message_count


@contextlib.contextmanager
def fresh_stage(postgres: Postgres, rabbitmq: RabbitMQ) -> Iterator[Stage]:
    # pika answers heartbeats only inside its calls, and a load can take longer than their timeout.
    parameters = pika.URLParameters(rabbitmq.url() + "?heartbeat=0")
    with (psycopg.connect(postgres.url(), autocommit=True) as admin,
          pika.BlockingConnection(parameters) as amqp):
        admin.execute(f"CREATE DATABASE {DATABASE}")
        channel = amqp.channel()
        channel.queue_declare(QUEUE, durable=True, arguments={"x-queue-type": "quorum"})
        with Workspace("bench") as workspace:
            yield Stage(postgres, rabbitmq, workspace, channel)
        channel.queue_delete(QUEUE)
        # The broker's log fills over several runs, and would charge its rollover to whichever came last.
        rabbitmq.eval("ra_log_wal:force_roll_over(ra_log_wal)")
        # Dropping a database drops its replication slots, but only those that are idle.
        wait_until(lambda: not admin.execute("SELECT FROM pg_replication_slots WHERE active").rowcount,
                   "the replication slots to be released")
        admin.execute(f"DROP DATABASE {DATABASE} WITH (FORCE)")
