"""Two relays, each of which reaches both servers through links that can be broken."""
import contextlib
import signal
from dataclasses import dataclass
from pathlib import Path

from support.program import Relay
from support.proxy import Proxy
from support.stack import Stack
from support.wait import wait_until

RECOVERY_S = 90
WARM_UP_EVENTS = 40_000
DRAIN_BATCH = 2000


@dataclass(frozen=True)
class Footprint:
    resident_kib: int
    descriptors: int


class Rig:
    """The veteran runs from start to end, so that a leak in it adds up. Its rival is killed and replaced."""

    def __init__(self, stack: Stack, cleanup: contextlib.ExitStack) -> None:
        self.stack = stack
        self.database_link = cleanup.enter_context(Proxy(stack.postgres.port))
        self.broker_link = cleanup.enter_context(Proxy(stack.rabbitmq.port))

        # A backlog makes the veteran fill its window at once, so that doing so later does not look like growth.
        stack.broker.queue("warm-up", kind="classic", arguments={"x-max-length": 1})
        stack.load(WARM_UP_EVENTS, routing_key="'warm-up'", key="n", pad=200)
        self.veteran = self.start_relay()
        stack.wait_for_states(published=WARM_UP_EVENTS)
        self.rival = self.start_relay()

    def start_relay(self) -> Relay:
        env = self.stack.env
        return self.stack.relay(wait_for="started", database_url=self.database_link.url(env["OUTBOX_DATABASE_URL"]),
                                broker_url=self.broker_link.url(env["OUTBOX_BROKER_URL"]))

    def leader(self) -> Relay:
        name = wait_until(lambda: self.stack.one("SELECT name FROM outbox.relays WHERE role = 'leader'"), "a leader")
        return self.veteran if name == self.veteran.name else self.rival

    def let_rival_lead(self) -> None:
        self.veteran.signal(signal.SIGSTOP)
        wait_until(lambda: self.leader() is self.rival, "the rival to lead")
        self.veteran.signal(signal.SIGCONT)

    def let_veteran_lead(self) -> None:
        """A leak shows only in a relay that does the work."""
        if self.leader() is self.rival:
            self.rival.stop()
            wait_until(lambda: self.leader() is self.veteran, "the veteran to lead")
            self.rival = self.start_relay()

    def wait_until_caught_up(self) -> None:
        """Until everything that is committed by now has been published."""
        self.stack.reconnect()
        newest = self.stack.one("SELECT coalesce(max(id), 0) FROM outbox.event")
        wait_until(lambda: not self.stack.sql("SELECT id FROM outbox.event WHERE id <= %s LIMIT 1", [newest]),
                   "the relays to catch up", RECOVERY_S)
        for relay in (self.veteran, self.rival):
            assert relay.process.poll() is None, f"{relay.name} has exited"

    def drain(self) -> list[str]:
        """Take the ids of what is in the queue, and not one more: a requeued message could change its place."""
        ids: list[str] = []
        with self.stack.broker.channel() as channel:
            batches = channel.queue_declare("q", passive=True).method.message_count // DRAIN_BATCH
            channel.basic_qos(prefetch_count=DRAIN_BATCH)
            for _ in range(batches):
                for n, (method, properties, _) in enumerate(channel.consume("q", inactivity_timeout=30), 1):
                    assert method, "the queue stopped delivering"
                    ids.append(properties.message_id)
                    if n == DRAIN_BATCH:
                        break
                channel.cancel()
                channel.basic_ack(method.delivery_tag, multiple=True)
        return ids

    def footprint(self) -> Footprint:
        process = Path(f"/proc/{self.veteran.process.pid}")
        status = dict(line.split(":", 1) for line in (process / "status").read_text().splitlines())
        return Footprint(int(status["VmRSS"].split()[0]), len(list((process / "fd").iterdir())))
