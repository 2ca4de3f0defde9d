"""The programs that are measured: how each is installed, given a backlog and started."""
import abc
import shutil
import subprocess
import time
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path

from bench.stage import Stage
from bench.workload import QUEUE, Workload
from support.wait import wait_until

BUILD = Path(__file__).resolve().parents[2] / "build"
LOG = "contender.log"
POLL_S = 0.1
PATIENCE_S = 1800

RELAY = "outbox-relay"
RELEASED = "0.1.0"
LIMIT = "limit"

Process = subprocess.Popen[bytes]


@dataclass(frozen=True)
class Contender(abc.ABC):
    name: str
    _: KW_ONLY
    scale: float = 1  # of the scenario's number of events

    @property
    def label(self) -> str:
        """Tells apart the variants that share a name. The fastest variant stands for the name."""
        return self.name

    def arrivals(self, workload: Workload) -> int:
        """How many of the events must reach the queue."""
        return workload.count

    @abc.abstractmethod
    def prepare(self) -> None:
        """Make the program ready to run, or raise a RuntimeError that says how to."""

    @abc.abstractmethod
    def load(self, stage: Stage, workload: Workload) -> None:
        """Create the tables, and commit the backlog."""

    @abc.abstractmethod
    def start(self, stage: Stage, workload: Workload) -> Process:
        """Start publishing. The process stays until it is signalled."""


@dataclass(frozen=True)
class Relay(Contender):
    settings: tuple[tuple[str, str], ...] = ()  # variables, without OUTBOX_

    program = BUILD / "outbox-relay"
    due_table = "outbox.delivery"  # has a row for each event that is due, and is cheap to poll
    payload_table = "outbox.message"  # is the last to hold a payload

    def prepare(self) -> None:
        require_built(self.program)

    def migrate(self, stage: Stage) -> None:
        stage.workspace.run([self.program, "migrate"], self.environment(stage))

    def route_sql(self) -> str:
        """An event's exchange, routing key and ordering key, over the workload's query."""
        return f"'', '{QUEUE}', key"

    def load(self, stage: Stage, workload: Workload) -> None:
        self.migrate(stage)
        stage.execute(insert_sql(workload, self.route_sql()))

    def environment(self, stage: Stage) -> dict[str, str]:
        env = {"DATABASE_URL": stage.database_url, "BROKER_URL": stage.broker_url, **dict(self.settings)}
        if stage.broker_url.startswith("amqps"):
            env["BROKER_CA_FILE"] = str(stage.servers.ca_file)
        return {f"OUTBOX_{name}": value for name, value in env.items()}

    def start(self, stage: Stage, workload: Workload) -> Process:
        return stage.workspace.spawn([self.program, "run"], LOG, self.environment(stage))

    def start_idle(self, stage: Stage, workload: Workload) -> Process:
        """Start on an empty outbox, and return once the relay leads."""
        self.migrate(stage)
        process = self.start(stage, workload)
        wait_until(lambda: all(word in stage.workspace.read(LOG) for word in ("leading", "broker_connected")),
                   "the relay to lead")
        return process

    def work_until(self, stage: Stage, condition_sql: str, **settings: str) -> None:
        """Run with these further settings, and stop once the condition holds."""
        process = replace(self, settings=(*self.settings, *settings.items())).start(stage, Workload(0))
        deadline = time.monotonic() + PATIENCE_S
        while True:
            time.sleep(POLL_S)
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{self.label} did not reach {condition_sql}\n{stage.workspace.read(LOG)[-4000:]}")
            if stage.one(f"SELECT {condition_sql}"):
                break
        process.terminate()
        process.wait()

    def work_off(self, stage: Stage, **settings: str) -> None:
        """Run until each event that is due has been settled or set aside."""
        self.work_until(stage, f"NOT EXISTS (SELECT FROM {self.due_table})", **settings)


class Released(Relay):
    """The first release, for the targets that are a share of what it took."""

    program = BUILD / "released" / "outbox-relay"
    due_table = "outbox.event"
    payload_table = "outbox.history"


@dataclass(frozen=True)
class TroubledRelay(Relay):
    """One event in a hundred goes to a bad destination. It has a key of its own, so it may hold up no other."""

    exchange: str = ""
    routing_key: str = QUEUE

    def arrivals(self, workload: Workload) -> int:
        return workload.count - workload.count // 100

    def route_sql(self) -> str:
        choices = ((f"'{self.exchange}'", "''"), (f"'{self.routing_key}'", f"'{QUEUE}'"), ("'bad' || n", "key"))
        return ", ".join(f"CASE mod(n, 100) WHEN 0 THEN {bad} ELSE {good} END" for bad, good in choices)


class BareTable(Contender):
    """What a team would write for itself: no history, no checks, and no index but the primary key."""

    definition = """
        CREATE TABLE bare (
            id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, message_id uuid NOT NULL DEFAULT gen_random_uuid(),
            created_at timestamptz NOT NULL DEFAULT now(), exchange text NOT NULL, routing_key text NOT NULL,
            ordering_key text, payload json NOT NULL)"""

    def prepare(self) -> None:
        """The table is all there is."""

    def load(self, stage: Stage, workload: Workload) -> None:
        stage.execute(self.definition)

    def start(self, stage: Stage, workload: Workload) -> Process:
        raise RuntimeError("a bare table has no publisher")


@dataclass(frozen=True)
class Ceiling(Contender):
    window: int

    program = BUILD / "ceiling"

    @property
    def label(self) -> str:
        return f"{self.name} (window {self.window:,})"

    def prepare(self) -> None:
        require_built(self.program)

    def load(self, stage: Stage, workload: Workload) -> None:
        """It publishes from memory."""

    def start(self, stage: Stage, workload: Workload) -> Process:
        numbers = map(str, (workload.count, workload.bytes, workload.keys, workload.headers, self.window))
        return stage.workspace.spawn([self.program, stage.broker_url, QUEUE, *numbers], LOG,
                                     {"CA_FILE": str(stage.servers.ca_file)})


class Peer(Contender):
    source = Path(__file__).resolve().with_name("peers")
    installed = BUILD / "peers"

    def prepare(self) -> None:
        if not (shutil.which("node") and shutil.which("npm")):
            raise RuntimeError("the peers need node and npm; run 'tests/support/install-packages bench'")
        shutil.copytree(self.source, self.installed, dirs_exist_ok=True)
        wanted, stamp = (self.source / "package.json").read_text(), self.installed / "installed.json"
        if stamp.exists() and stamp.read_text() == wanted:
            return
        command = ["npm", "install", "--no-package-lock", "--ignore-scripts", "--no-audit", "--no-fund"]
        if subprocess.run(command, cwd=self.installed).returncode != 0:
            raise RuntimeError(f"npm could not install the peers; '--only {RELAY},{LIMIT}' leaves them out")
        stamp.write_text(wanted)

    def load(self, stage: Stage, workload: Workload) -> None:
        query = f"SELECT key, payload FROM ({workload.query()}) events"
        stage.workspace.run(self._command("load", query), self._env(stage), timeout=3600)

    def start(self, stage: Stage, workload: Workload) -> Process:
        return stage.workspace.spawn(self._command("relay", QUEUE), LOG, self._env(stage))

    def _command(self, verb: str, argument: str) -> list[str | Path]:
        return ["node", self.installed / "peer.js", self.name, verb, argument]

    def _env(self, stage: Stage) -> dict[str, str]:
        return {"DATABASE_URL": stage.database_url, "AMQP_URL": stage.broker_url}


def insert_sql(workload: Workload, route_sql: str, deliver_at_sql: str = "NULL::timestamptz") -> str:
    return f"""INSERT INTO outbox.event (exchange, routing_key, ordering_key, headers, deliver_at, payload)
               SELECT {route_sql}, {workload.headers_sql()}, {deliver_at_sql}, payload::json
               FROM ({workload.query()}) e"""


def require_built(program: Path) -> None:
    if not program.exists():
        raise RuntimeError(f"{program} is missing; 'make bench' builds it")
