"""The life cycle that the throwaway servers have in common."""
import abc
import os
import signal
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from support.ports import free_port
from support.wait import wait_until
from support.workspace import Workspace

S = TypeVar("S", bound="Server")

LOG = "server.log"
PATIENCE_S = 120.0


def require_program(path: Path, variable: str) -> None:
    if not os.access(path, os.X_OK):
        raise RuntimeError(f"{path} is missing; run 'tests/support/install-packages test', "
                           f"or set {variable} to the directory that holds {path.name}")


class Server(abc.ABC):
    """Runs from the start of a `with` block, and leaves nothing behind after it."""

    _refuses_root = False

    def __init__(self) -> None:
        self.port = free_port()
        self._name = type(self).__name__
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self: S) -> S:
        self._workspace = Workspace(self._name.lower(), unprivileged=self._refuses_root)
        try:
            self._create()
            self.start()
        except BaseException:
            self._workspace.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._workspace.close()

    @property
    def directory(self) -> Path:
        return self._workspace.directory

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    @property
    def pid(self) -> int:
        if self._process is None or not self.running:
            raise RuntimeError(f"{self._name} is not running")
        return self._process.pid

    def log(self) -> str:
        """Everything that the server has logged, over all of its starts."""
        return self._workspace.read(LOG)

    @abc.abstractmethod
    def start(self) -> None:
        """Start the server, unless it is running, and return once it takes connections."""

    @abc.abstractmethod
    def _create(self) -> None:
        """Fill the directory, before the first start."""

    def _await_start(self, ready: Callable[[], bool]) -> None:
        try:
            wait_until(lambda: not self.running or ready(), f"{self._name} to start", PATIENCE_S)
        except AssertionError as error:
            raise RuntimeError(f"{error}:\n{self.log()[-4000:]}") from None
        if not self.running:
            raise RuntimeError(f"{self._name} exited while starting:\n{self.log()[-4000:]}")

    def _end(self, number: signal.Signals) -> None:
        if self._process is not None:
            self._process.send_signal(number)
            self._process.send_signal(signal.SIGCONT)  # a test may have frozen it
            self._process.wait(PATIENCE_S)
