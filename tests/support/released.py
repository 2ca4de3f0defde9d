"""A database of the first release, made and run by that release's own program."""
import subprocess
from typing import Any

from support.program import PROGRAM, RELEASED, Relay
from support.stack import Stack


class ReleasedStack(Stack):
    """Its commands and relays are those of 0.1.0, until `upgrade`."""

    program = RELEASED

    def upgrade(self) -> None:
        self.program = PROGRAM
        assert self.cli_json("migrate")["version"] > 1

    def cli(self, *args: object, **options: Any) -> "subprocess.CompletedProcess[str]":
        return super().cli(*args, **{"program": self.program, **options})

    def relay(self, *args: Any, **options: Any) -> Relay:
        return super().relay(*args, **{"program": self.program, **options})
