"""A throwaway PostgreSQL cluster."""
import os
import re
import signal
from pathlib import Path
from urllib.parse import quote

from support.ports import LOOPBACK
from support.server import LOG, Server, require_program

STOP_SIGNALS = {"smart": signal.SIGTERM, "fast": signal.SIGINT, "immediate": signal.SIGQUIT}

ACCESS_RULES = f"""\
host all         +password_users {LOOPBACK}/32 scram-sha-256
host all         all             {LOOPBACK}/32 trust
host replication all             {LOOPBACK}/32 trust
"""


def find_bindir() -> Path:
    if chosen := os.environ.get("TEST_PG_BINDIR"):
        return Path(chosen).absolute()
    # A version of which only the client is installed has a bin directory too.
    found = [initdb.parent for initdb in Path("/usr/lib/postgresql").glob("*/bin/initdb")]
    return max(found, key=lambda path: [int(part) for part in re.findall(r"\d+", path.parent.name)],
               default=Path("/usr/lib/postgresql/VERSION/bin"))


class Postgres(Server):
    """Trusts every role except the members of `password_users`. Its data is in `directory`/data."""

    _refuses_root = True

    def __init__(self, settings: dict[str, str] | None = None) -> None:
        self.bindir = find_bindir()
        for program in ("initdb", "postgres"):
            require_program(self.bindir / program, "TEST_PG_BINDIR")
        super().__init__()
        self._settings = {"listen_addresses": LOOPBACK, "port": str(self.port),
                          "unix_socket_directories": "", **(settings or {})}

    def url(self, database: str = "postgres", user: str = "postgres") -> str:
        return f"postgresql://{quote(user, safe='')}@{LOOPBACK}:{self.port}/{quote(database, safe='')}"

    def start(self) -> None:
        if not self.running:
            # After SIGQUIT, unlike SIGKILL, the postmaster ends its children and frees its shared memory.
            self._process = self._workspace.spawn([self.bindir / "postgres", "-D", self._data], LOG,
                                                  end_with=signal.SIGQUIT)
        self._await_start(self._ready)

    def stop(self, mode: str = "fast") -> None:
        """Stop in one of pg_ctl's modes. "immediate" is a crash: the next start has to recover."""
        self._end(STOP_SIGNALS[mode])

    def restart(self) -> None:
        self.stop()
        self.start()

    @property
    def _data(self) -> Path:
        return self.directory / "data"

    def _create(self) -> None:
        self._workspace.run([self.bindir / "initdb", "--pgdata", self._data, "--username=postgres",
                             "--auth=trust", "--encoding=UTF8", "--locale=C.UTF-8", "--no-sync"])
        (self._data / "pg_hba.conf").write_text(ACCESS_RULES)
        with open(self._data / "postgresql.conf", "a") as file:
            for name, value in self._settings.items():
                escaped = value.replace("\\", "\\\\").replace("'", "''")
                file.write(f"{name} = '{escaped}'\n")

    def _ready(self) -> bool:
        # The same test as pg_ctl's: the first line of this file is the pid, and the eighth is the state.
        try:
            lines = (self._data / "postmaster.pid").read_text().splitlines()
        except FileNotFoundError:
            return False
        assert self._process
        return len(lines) >= 8 and lines[0] == str(self._process.pid) and lines[7].strip() == "ready"
