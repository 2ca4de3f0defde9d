"""The programs that are measured: how each is installed, given a backlog and started."""
import abc
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from bench.stage import Stage
from bench.workload import QUEUE, Workload

BUILD = Path(__file__).resolve().parents[2] / "build"
LOG = "contender.log"

RELAY = "outbox-relay"
LIMIT = "limit"


@dataclass(frozen=True)
class Contender(abc.ABC):
    name: str

    @property
    def label(self) -> str:
        """Tells apart the variants that share a name. The fastest variant stands for the name."""
        return self.name

    @abc.abstractmethod
    def prepare(self) -> None:
        """Make the program ready to run, or raise a RuntimeError that says how to."""

    @abc.abstractmethod
    def load(self, stage: Stage, workload: Workload) -> None:
        """Commit the backlog."""

    @abc.abstractmethod
    def start(self, stage: Stage, workload: Workload) -> "subprocess.Popen[bytes]":
        """Start publishing. The process stays until it is signalled."""


class Relay(Contender):
    program = BUILD / "outbox-relay"

    def prepare(self) -> None:
        require_built(self.program)

    def load(self, stage: Stage, workload: Workload) -> None:
        stage.workspace.run([self.program, "migrate"], {"OUTBOX_DATABASE_URL": stage.database_url})
        stage.execute(f"""INSERT INTO outbox.event (exchange, routing_key, ordering_key, payload)
                          SELECT '', '{QUEUE}', key, payload::json FROM ({workload.query()}) e""")

    def start(self, stage: Stage, workload: Workload) -> "subprocess.Popen[bytes]":
        env = {"OUTBOX_DATABASE_URL": stage.database_url, "OUTBOX_BROKER_URL": stage.broker_url}
        return stage.workspace.spawn([self.program, "run"], LOG, env)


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

    def start(self, stage: Stage, workload: Workload) -> "subprocess.Popen[bytes]":
        numbers = map(str, (workload.count, workload.bytes, workload.keys, self.window))
        return stage.workspace.spawn([self.program, stage.broker_url, QUEUE, *numbers], LOG)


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
        stage.workspace.run(self._command("load", workload.query()), self._env(stage), timeout=3600)

    def start(self, stage: Stage, workload: Workload) -> "subprocess.Popen[bytes]":
        return stage.workspace.spawn(self._command("relay", QUEUE), LOG, self._env(stage))

    def _command(self, verb: str, argument: str) -> list[str | Path]:
        return ["node", self.installed / "peer.js", self.name, verb, argument]

    def _env(self, stage: Stage) -> dict[str, str]:
        return {"DATABASE_URL": stage.database_url, "AMQP_URL": stage.broker_url}


def require_built(program: Path) -> None:
    if not program.exists():
        raise RuntimeError(f"{program} is missing; 'make bench' builds it")


CONTENDERS: tuple[Contender, ...] = (
    *(Ceiling(LIMIT, window) for window in (2_000, 8_000, 32_000)),
    Relay(RELAY),
    Peer("wal-stream"),
    Peer("skip-locked"),
    Peer("pg-boss"),
)
