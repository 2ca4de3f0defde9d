"""The things that the demo shows."""
import json
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

import psycopg
from pika.adapters.blocking_connection import BlockingChannel

from demo.narrator import Row, claim, execute, heading, query, show
from support.wait import wait_until

EXCHANGE = "orders"
QUEUE = "billing"
BINDING = "order.*"

RELAY_CONFIG = 'retry = { delays = ["500ms", "1s"]; };'
ATTEMPTS = 3


@dataclass(frozen=True)
class Shop:
    database: psycopg.Connection[Row]
    channel: BlockingChannel
    program: Path
    env: dict[str, str]

    def open(self) -> None:
        execute(self.database, "CREATE TABLE orders (id integer PRIMARY KEY, item text NOT NULL)")
        self.channel.exchange_declare(EXCHANGE, "topic", durable=True)
        self.channel.queue_declare(QUEUE, durable=True, arguments={"x-queue-type": "quorum"})
        self.channel.queue_bind(QUEUE, EXCHANGE, BINDING)

    def enqueue(self, routing_key: str, order: int) -> str:
        payload = json.dumps({"order": order})
        [(message_id,)] = execute(self.database, f"SELECT outbox.enqueue('{EXCHANGE}', '{routing_key}', "
                                                 f"'{payload}', ordering_key => {order})")
        return message_id

    def place_order(self, order: int, item: str, ending: str) -> str:
        execute(self.database, "BEGIN")
        execute(self.database, f"INSERT INTO orders VALUES ({order}, '{item}')")
        message_id = self.enqueue("order.placed", order)
        execute(self.database, ending)
        print()
        return message_id

    def cli(self, *args: str) -> int:
        """Show a command and its output, and return its exit code."""
        show(f"$ outbox-relay {shlex.join(args)}")
        result = subprocess.run([self.program, *args], env=self.env, stdout=subprocess.PIPE, text=True)
        show(result.stdout)
        return result.returncode

    def consume(self) -> str:
        """Show the next message and return its id."""
        method, properties, body = wait_until(self._get, f"a message in the queue '{QUEUE}'")
        show(f"{QUEUE} <- {method.routing_key} {body.decode()} (message id {properties.message_id})")
        return properties.message_id

    def await_state(self, message_id: str, state: str) -> None:
        statement = "SELECT FROM outbox.event_status WHERE message_id = %s AND state = %s"
        wait_until(lambda: self.database.execute(statement, [message_id, state]).rowcount,
                   f"event {message_id} to be in the state '{state}'")

    def queue_is_empty(self) -> bool:
        return self._get() is None

    def _get(self) -> Row | None:
        delivery = self.channel.basic_get(QUEUE, auto_ack=True)
        return delivery if delivery[0] else None


def commit(shop: Shop) -> None:
    heading("An order and its event commit together")
    sent = [shop.place_order(1, "kettle", "COMMIT"), shop.place_order(2, "teapot", "COMMIT")]
    received = [shop.consume() for _ in sent]
    for message_id in sent:
        shop.await_state(message_id, "published")
    query(shop.database, "SELECT message_id, state FROM outbox.event_status")
    claim(sorted(received) == sorted(sent), "Both events were consumed, and are recorded as published.")


def roll_back(shop: Shop) -> None:
    heading("A rollback publishes nothing")
    rolled_back = shop.place_order(3, "piano", "ROLLBACK")
    # The same key would keep this event behind the first, so its arrival proves that none is on the way.
    committed = shop.place_order(3, "teacup", "COMMIT")
    received = shop.consume()
    traces = query(shop.database, f"SELECT state FROM outbox.event_status WHERE message_id = '{rolled_back}'")
    claim(received == committed and shop.queue_is_empty() and not traces,
          "Only the committed order's event arrived. The other left no trace.")


def reach_review(shop: Shop) -> None:
    heading("An event that no queue takes is retried, then kept for review")
    message_id = shop.enqueue("odrer.paid", 1)
    shop.await_state(message_id, "review")
    attempts = query(shop.database, "SELECT attempt, failed_at::time(3), cause, reason "
                                    "FROM outbox.attempt ORDER BY attempt")
    review = query(shop.database, "SELECT message_id, attempts, last_error FROM outbox.review")
    claim(len(attempts) == ATTEMPTS and [row[:2] for row in review] == [(message_id, ATTEMPTS)]
          and shop.queue_is_empty(),
          f"The misspelt routing key failed {ATTEMPTS} times, and the event now waits for an operator.")


def mend(shop: Shop) -> None:
    heading("The order's next event waits behind it, until an operator mends the first")
    behind = shop.enqueue("order.shipped", 1)
    wait_until(lambda: shop.database.execute("SELECT FROM outbox.waiting").rowcount, "the event to be set aside")
    [(stuck_id, stuck)] = shop.database.execute("SELECT id, message_id FROM outbox.review").fetchall()
    print()
    alarmed = shop.cli("doctor") != 0
    shop.cli("review", "groups")
    shop.cli("review", "edit", str(stuck_id), "--set-routing-key", "order.paid", "--reason", "typo")
    shop.cli("review", "retry", str(stuck_id))
    received = [shop.consume(), shop.consume()]
    shop.await_state(behind, "published")
    print()
    claim(alarmed and received == [stuck, behind] and shop.cli("status") == 0,
          "Both events arrived, in order, and all is well again.")


SCENES = (commit, roll_back, reach_review, mend)
