"""An independent AMQP client, for setting up a vhost and seeing what arrived."""
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import pika
import pika.data
from pika.adapters.blocking_connection import BlockingChannel

from support.wait import wait_until

_decode_value = pika.data.decode_value


def _decode_value_exactly(encoded: bytes, offset: int) -> tuple[Any, int]:
    if layout := {ord("d"): ">d", ord("l"): ">q"}.get(encoded[offset]):
        return struct.unpack_from(layout, encoded, offset + 1)[0], offset + 9
    return _decode_value(encoded, offset)


# pika 1.2 truncates a double in a header to an integer, and reads a 64-bit integer as unsigned.
pika.data.decode_value = _decode_value_exactly


class RawProperties(pika.BasicProperties):
    """Headers as a publisher with another library might write them, and then `rest`, which `flags` announce."""

    def __init__(self, table: bytes, flags: int = 0, rest: bytes = b"") -> None:
        super().__init__()
        self.raw = struct.pack(">HI", 0x2000 | flags, len(table)) + table + rest

    def encode(self) -> list[bytes]:
        return [self.raw]


@dataclass
class Message:
    exchange: str
    routing_key: str
    properties: pika.BasicProperties
    body: bytes

    @property
    def id(self) -> str:
        return self.properties.message_id


class Client:
    """Connects anew for each action, so that it outlives a restart of the broker."""

    def __init__(self, url: str) -> None:
        self.url = url

    @contextmanager
    def channel(self) -> Iterator[BlockingChannel]:
        with pika.BlockingConnection(pika.URLParameters(self.url + "?heartbeat=0")) as connection:
            yield connection.channel()

    def exchange(self, name: str, **options: Any) -> None:
        with self.channel() as channel:
            channel.exchange_declare(name, "topic", durable=True, **options)

    def queue(self, name: str, exchange: str = "", pattern: str = "#", kind: str = "quorum",
              arguments: dict[str, Any] | None = None) -> None:
        with self.channel() as channel:
            channel.queue_declare(name, durable=True, arguments={"x-queue-type": kind, **(arguments or {})})
            if exchange:
                channel.exchange_declare(exchange, "topic", durable=True)
                channel.queue_bind(name, exchange, pattern)

    def depth(self, queue: str) -> int:
        with self.channel() as channel:
            return channel.queue_declare(queue, passive=True).method.message_count

    def take(self, queue: str, count: int | None = None) -> list[Message]:
        """Wait for `count` messages and take them. Without a count, take what is there."""
        with self.channel() as channel:
            def depth() -> int:
                return channel.queue_declare(queue, passive=True).method.message_count

            wanted = depth() if count is None else count
            wait_until(lambda: depth() >= wanted, f"{wanted} messages in {queue}")
            messages: list[Message] = []
            if wanted:
                channel.basic_qos(prefetch_count=min(wanted, 1000))
                for method, properties, body in channel.consume(queue, inactivity_timeout=30):
                    assert method, f"{queue} gave {len(messages)} of {wanted} messages"
                    messages.append(Message(method.exchange, method.routing_key, properties, body))
                    if len(messages) % 500 == 0 or len(messages) == wanted:
                        channel.basic_ack(method.delivery_tag, multiple=True)
                    if len(messages) == wanted:
                        break
                channel.cancel()
            return messages
