"""A throwaway PostgreSQL cluster."""
import os
import re
import shutil
import signal
from pathlib import Path
from urllib.parse import quote

import psycopg
from psycopg import sql

from support.certificates import Certificate
from support.ports import LOOPBACK
from support.server import LOG, Server, require_program
from support.wait import wait_until

STOP_SIGNALS = {"smart": signal.SIGTERM, "fast": signal.SIGINT, "immediate": signal.SIGQUIT}

ACCESS_RULES = f"""\
host all         +password_users {LOOPBACK}/32 scram-sha-256
host all         all             {LOOPBACK}/32 trust
host replication all             {LOOPBACK}/32 trust
"""
CERTIFICATE_RULES = f"""\
hostssl all +certificate_users {LOOPBACK}/32 cert
host    all +certificate_users {LOOPBACK}/32 reject
"""


def find_bindir() -> Path:
    if chosen := os.environ.get("TEST_PG_BINDIR"):
        return Path(chosen).absolute()
    # A version of which only the client is installed has a bin directory too.
    found = [initdb.parent for initdb in Path("/usr/lib/postgresql").glob("*/bin/initdb")]
    return max(found, key=lambda path: [int(part) for part in re.findall(r"\d+", path.parent.name)],
               default=Path("/usr/lib/postgresql/VERSION/bin"))


class Postgres(Server):
    """Trusts every role except the members of `password_users`. Its data is in `directory`/data.

    With `standby_of` it is a streaming standby of that server, until `promote`.
    """

    _refuses_root = True

    def __init__(self, settings: dict[str, str] | None = None, standby_of: "Postgres | None" = None) -> None:
        self.bindir = find_bindir()
        for program in ("initdb", "postgres"):
            require_program(self.bindir / program, "TEST_PG_BINDIR")
        super().__init__()
        self._primary = standby_of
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

    def promote(self) -> None:
        assert self.ask("SELECT pg_promote()")

    def ask(self, query: str | sql.Composed) -> object:
        """Run a statement as the superuser, and return its first value."""
        with psycopg.connect(self.url(), autocommit=True) as admin:
            cursor = admin.execute(query)
            return cursor.fetchall()[0][0] if cursor.description else None

    def configure(self, **settings: str) -> None:
        """Change settings of the running server, and return once new sessions have them."""
        for name, value in settings.items():
            self.ask(sql.SQL("ALTER SYSTEM SET {} = {}").format(sql.Identifier(name), value))
        loaded_at = self.ask("SELECT pg_conf_load_time()")
        self.ask("SELECT pg_reload_conf()")
        wait_until(lambda: self.ask("SELECT pg_conf_load_time()") != loaded_at, "PostgreSQL to reload")

    def enable_tls(self, certificate: Certificate, client_ca_file: Path) -> None:
        """From now on the members of `certificate_users` need TLS, and a certificate in their own name."""
        owner = self._data.stat()
        files = {"server.crt": certificate.cert_file, "server.key": certificate.key_file, "root.crt": client_ca_file}
        for name, source in files.items():
            os.chown(shutil.copy(source, self._data / name), owner.st_uid, owner.st_gid)
        (self._data / "pg_hba.conf").write_text(CERTIFICATE_RULES + ACCESS_RULES)
        self.configure(ssl="on", ssl_ca_file="root.crt")

    def client(self, program: str, *args: str, stdin: str = "") -> str:
        """Return the output of one of this version's client programs, such as pg_dump."""
        return self._workspace.run([self.bindir / program, *args], stdin=stdin)

    @property
    def _data(self) -> Path:
        return self.directory / "data"

    def _create(self) -> None:
        if self._primary:
            self.client("pg_basebackup", f"--pgdata={self._data}", f"--dbname={self._primary.url()}",
                        "--write-recovery-conf", "--checkpoint=fast", "--no-sync")
        else:
            self.client("initdb", f"--pgdata={self._data}", "--username=postgres", "--auth=trust", "--encoding=UTF8",
                        "--locale=C.UTF-8", "--no-sync")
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
