"""A temporary directory and the processes that run in it, none of which outlives its owner."""
import os
import pwd
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

Command = Sequence[str | Path]

REAPER = Path(__file__).with_name("reaper.py")


class Workspace:
    """Commands get PATH, a HOME of their own and `env`, so the caller's settings cannot leak into them."""

    def __init__(self, name: str, unprivileged: bool = False) -> None:
        self.directory = Path(tempfile.mkdtemp(prefix=f"outbox-{name}-"))
        self._reaper = subprocess.Popen([sys.executable, "-IS", REAPER, self.directory],
                                        stdin=subprocess.PIPE, bufsize=0, start_new_session=True)
        self._processes: list[subprocess.Popen[bytes]] = []
        self._identity: dict[str, Any] = {}
        if unprivileged and os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            self._identity = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            os.chown(self.directory, nobody.pw_uid, nobody.pw_gid)

    def __enter__(self) -> "Workspace":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._reaper.communicate()
        for process in self._processes:
            process.poll()

    def spawn(self, command: Command, log: str, env: Mapping[str, str] | None = None,
              end_with: signal.Signals = signal.SIGKILL) -> "subprocess.Popen[bytes]":
        """Start a process that appends its output to the file `log`, and gets `end_with` on closing."""
        with open(self.directory / log, "ab") as output:
            return self._start(command, env, end_with,
                               stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.STDOUT)

    def run(self, command: Command, env: Mapping[str, str] | None = None, stdin: str = "",
            timeout: float = 120.0) -> str:
        """Return a command's output, or raise a RuntimeError that quotes it."""
        process = self._start(command, env, signal.SIGKILL,
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        output, errors = (data.decode(errors="replace")
                          for data in process.communicate(stdin.encode(), timeout))
        if process.returncode != 0:
            words = " ".join(map(str, command))
            raise RuntimeError(f"{words} exited with status {process.returncode}:\n{output}{errors}")
        return output

    def read(self, log: str) -> str:
        path = self.directory / log
        return path.read_text(errors="replace") if path.exists() else ""

    def _start(self, command: Command, env: Mapping[str, str] | None, end_with: signal.Signals,
               **streams: Any) -> "subprocess.Popen[bytes]":
        base = {"PATH": os.environ.get("PATH", os.defpath), "HOME": str(self.directory), "LANG": "C.UTF-8"}
        # A session of its own keeps Ctrl-C away, so that the reaper ends the processes in order.
        process = subprocess.Popen(command, cwd=self.directory, env={**base, **(env or {})},
                                   start_new_session=True, **self._identity, **streams)
        assert self._reaper.stdin
        self._reaper.stdin.write(f"{process.pid} {end_with.value}\n".encode())
        self._processes.append(process)
        return process
