"""The program under test, as a command and as a running relay."""
import json
import os
import signal
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from support.wait import wait_until
from support.workspace import Workspace

ROOT = Path(__file__).parents[2]
BUILD = ROOT / os.environ.get("TEST_BUILD", "build")
PROGRAM = BUILD / "outbox-relay"
NEXT_RELEASE = BUILD / "next" / "outbox-relay"
RELEASED = ROOT / "build" / "released" / "outbox-relay"  # 0.1.0

SANITIZER_EXIT = 99
BASE_ENV = {
    "PATH": os.defpath,
    "LANG": "C.UTF-8",
    **{f"{name}_OPTIONS": f"exitcode={SANITIZER_EXIT}:halt_on_error=1" for name in ("ASAN", "UBSAN", "TSAN")},
}


def run(*args: object, env: Mapping[str, str] | None = None, expect: int | None = 0, stdin: str = "",
        program: Path = PROGRAM) -> "subprocess.CompletedProcess[str]":
    """Run a command to its end, and check its exit code unless `expect` is None."""
    result = subprocess.run([program, *map(str, args)], env={**BASE_ENV, **(env or {})}, input=stdin,
                            capture_output=True, text=True, timeout=120)
    assert result.returncode != SANITIZER_EXIT and expect in (None, result.returncode), result.stderr or result.stdout
    return result


class Relay:
    """`outbox-relay run`, with its log in JSON."""

    def __init__(self, workspace: Workspace, name: str, env: Mapping[str, str], config: str, program: Path) -> None:
        self.name = name
        self.config_file = workspace.directory / f"{name}.conf"
        self.config_file.write_text(config)
        self._workspace = workspace
        self.process = workspace.spawn(
            [program, "run", "-c", self.config_file], f"{name}.log",
            {**BASE_ENV, "OUTBOX_LOG_FORMAT": "json", "OUTBOX_RELAY_NAME": name, **env})

    def log(self) -> str:
        return self._workspace.read(f"{self.name}.log")

    def logged(self, event: str) -> list[dict[str, Any]]:
        lines = [json.loads(line) for line in self.log().splitlines(True) if line[0] == "{" and line[-1] == "\n"]
        return [line for line in lines if line["event"] == event]

    def wait_for(self, event: str, count: int = 1) -> dict[str, Any]:
        return wait_until(lambda: self.logged(event)[count - 1:], f"{self.name} to log {event}")[0]

    def signal(self, number: signal.Signals) -> None:
        self.process.send_signal(number)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def stop(self) -> None:
        """Holds every relay to its promise: a clean exit within 10 s."""
        wait_until(lambda: "started" in self.log(), f"{self.name} to start")
        self.signal(signal.SIGCONT)
        self.signal(signal.SIGTERM)
        assert self.process.wait(10) == 0, self.log()

    def finish(self) -> None:
        if self.process.poll() is None:
            self.stop()
        assert self.process.returncode in (0, -signal.SIGKILL, *range(64, 79)), self.log()
