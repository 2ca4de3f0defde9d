"""A throwaway PgBouncer in transaction mode."""
import os
import shutil
from pathlib import Path

from support.ports import LOOPBACK
from support.postgres import Postgres
from support.rabbitmq import is_listening
from support.server import LOG, Server


class PgBouncer(Server):
    """Serves one database as the role of the same name. Only the pool's size and order differ from the defaults."""

    _refuses_root = True

    def __init__(self, postgres: Postgres, database: str, pool_size: int) -> None:
        program = shutil.which("pgbouncer", path=os.pathsep.join([os.environ.get("PATH", os.defpath), "/usr/sbin"]))
        if not program:
            raise RuntimeError("pgbouncer is missing; run 'tests/support/install-packages test'")
        super().__init__()
        self._program = Path(program)
        self._postgres, self._database, self.pool_size = postgres, database, pool_size

    def url(self) -> str:
        return f"postgresql://{self._database}@{LOOPBACK}:{self.port}/{self._database}"

    def start(self) -> None:
        if not self.running:
            self._process = self._workspace.spawn([self._program, "pgbouncer.ini"], LOG)
        self._await_start(lambda: is_listening(self.port))

    def _create(self) -> None:
        # Taking server connections in turn makes a client's consecutive transactions run in different sessions.
        (self.directory / "pgbouncer.ini").write_text(f"""\
[databases]
{self._database} = host={LOOPBACK} port={self._postgres.port} user={self._database}
[pgbouncer]
listen_addr = {LOOPBACK}
listen_port = {self.port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = {self.pool_size}
server_round_robin = 1
""")
        (self.directory / "pgbouncer.ini").chmod(0o644)
