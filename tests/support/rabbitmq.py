"""Throwaway RabbitMQ nodes."""
import contextlib
import os
import secrets
import shutil
import signal
import socket
import subprocess
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from support.ports import LOOPBACK, free_port
from support.server import LOG, PATIENCE_S, Server, require_program
from support.wait import wait_until

# erl_call prints binaries as lists of bytes and succeeds whatever happens, so the node prints the outcome.
EVAL_TEMPLATE = """try begin
{}
end of Result__ -> io:format("~n=> ~0tp", [Result__])
catch Class__:Reason__:Stack__ -> io:format("~tp", [{{Class__, Reason__, Stack__}}]) end.
"""


class RabbitMQ(Server):
    """`config` holds the keys and values of rabbitmq.conf. With `join`, it forms a cluster with that running node."""

    def __init__(self, config: dict[str, str] | None = None, plugins: Sequence[str] = (),
                 join: "RabbitMQ | None" = None) -> None:
        self.bindir = Path(os.environ.get("TEST_RABBITMQ_BINDIR") or "/usr/lib/rabbitmq/bin").absolute()
        for program in ("rabbitmq-server", "rabbitmqctl"):
            require_program(self.bindir / program, "TEST_RABBITMQ_BINDIR")
        # A RabbitMQ from outside the distribution may have its own Erlang beside it.
        self._path = os.pathsep.join([str(self.bindir), os.environ.get("PATH", os.defpath)])
        self._epmd, self._erl_call = self._find_erlang("epmd"), self._find_erlang("erl_call")
        super().__init__()
        self.node: str = f"rabbit{self.port}@localhost"
        self._plugins = plugins
        self._distribution_port = free_port()
        self._epmd_port: int = join._epmd_port if join else free_port()
        self._cookie: str = join._cookie if join else secrets.token_hex(16)
        self._config = {
            "listeners.tcp.default": f"{LOOPBACK}:{self.port}",
            "disk_free_limit.absolute": "10MB",
            **(config or {}),
        }
        if join:
            self._config |= {"cluster_formation.peer_discovery_backend": "classic_config",
                             "cluster_formation.classic_config.nodes.1": join.node,
                             "cluster_formation.classic_config.nodes.2": self.node}

    def url(self, vhost: str = "/", user: str = "guest", password: str = "guest") -> str:
        vhost, user, password = (quote(part, safe="") for part in (vhost, user, password))
        return f"amqp://{user}:{password}@{LOOPBACK}:{self.port}/{vhost}"

    def start(self) -> None:
        if not self.running:
            self._process = self._workspace.spawn([self.bindir / "rabbitmq-server", "-noinput"], LOG,
                                                  self._environment())
        self._await_start(self._ready)

    def stop(self) -> None:
        self._end(signal.SIGTERM)

    def kill(self) -> None:
        """Crash the node. `start` brings it back with its data and its ports."""
        # The names of quorum queues reach the disk up to 500 ms late, and a queue whose name is lost never
        # elects a leader again. This saves the names alone, not messages. A frozen node cannot answer.
        with contextlib.suppress(RuntimeError, subprocess.TimeoutExpired):
            self.eval("dets:sync(ra_directory_reverse)", timeout=1.0)
        self._end(signal.SIGKILL)

    def ctl(self, *args: str) -> str:
        """Return the output of rabbitmqctl, which takes about a second to start."""
        return self._workspace.run([self.bindir / "rabbitmqctl", "--quiet", *args], self._environment())

    def eval(self, erlang: str, timeout: float = PATIENCE_S) -> str:
        """Evaluate expressions on the node, within milliseconds, and return the last value as one line."""
        output = self._workspace.run(
            [self._erl_call, "-address", f"{LOOPBACK}:{self._distribution_port}", "-e",
             "-h", f"eval_{secrets.token_hex(8)}",  # names drawn by -r repeat, and the node refuses a twin
             "-fetch_stdout", "-no_result_term"],
            stdin=EVAL_TEMPLATE.format(erlang.strip().removesuffix(".")), timeout=timeout)
        _, succeeded, value = output.rpartition("\n=> ")
        if not succeeded:
            raise RuntimeError(f"RabbitMQ could not evaluate {erlang!r}: {output or 'a syntax error'}")
        return value.strip()

    def _find_erlang(self, program: str) -> str:
        if found := shutil.which(program, path=self._path):
            return found
        raise RuntimeError(f"Erlang's {program} is not on PATH; run 'tests/support/install-packages test'")

    def _create(self) -> None:
        files = {
            ".erlang.cookie": self._cookie,
            "rabbitmq.conf": "".join(f"{key} = {value}\n" for key, value in self._config.items()),
            "rabbitmq-env.conf": "",
            "enabled_plugins": f"[{','.join(self._plugins)}].\n",
        }
        for name, text in files.items():
            (self.directory / name).write_text(text)
            (self.directory / name).chmod(0o600)
        # Left to itself, Erlang starts an epmd that detaches and stays for ever.
        if not is_listening(self._epmd_port):
            self._workspace.spawn([self._epmd], LOG, self._environment())
        wait_until(lambda: is_listening(self._epmd_port), "epmd to start")

    def _environment(self) -> dict[str, str]:
        return {
            "PATH": self._path,
            "ERL_EPMD_ADDRESS": LOOPBACK,
            "ERL_EPMD_PORT": str(self._epmd_port),
            # These reach every Erlang VM: the node, rabbitmqctl, and the helpers that either starts.
            "ERL_AFLAGS": "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1} "
                          "+sbwt none +sbwtdcpu none +sbwtdio none",
            "ERL_CRASH_DUMP_SECONDS": "0",
            # With this set the start script execs the VM, so the pid that we hold is the VM's.
            "RABBITMQ_ALLOW_INPUT": "true",
            "RABBITMQ_NODENAME": self.node,
            "RABBITMQ_DIST_PORT": str(self._distribution_port),
            "RABBITMQ_CTL_DIST_PORT_MIN": "0",
            "RABBITMQ_CTL_DIST_PORT_MAX": "0",
            "RABBITMQ_CONF_ENV_FILE": str(self.directory / "rabbitmq-env.conf"),
            "RABBITMQ_CONFIG_FILE": str(self.directory / "rabbitmq.conf"),
            "RABBITMQ_CONFIG_FILES": str(self.directory / "conf.d"),
            "RABBITMQ_ADVANCED_CONFIG_FILE": str(self.directory / "advanced.config"),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(self.directory / "enabled_plugins"),
            "RABBITMQ_MNESIA_BASE": str(self.directory / "data"),
            "RABBITMQ_LOG_BASE": str(self.directory / "log"),
            "RABBITMQ_LOGS": "-",
        }

    def _ready(self) -> bool:
        # The AMQP port opens a little before the node has finished booting.
        return is_listening(self.port) and self.eval("rabbit:is_running()") == "true"


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0
