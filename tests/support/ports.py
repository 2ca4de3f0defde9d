"""Loopback ports that no other test process will be given."""
import errno
import random
import socket
from pathlib import Path

LOOPBACK = "127.0.0.1"
CANDIDATES = range(10_000, 65_536)

_claims: list[socket.socket] = []


def free_port() -> int:
    """Return an unused port, which stays reserved for this process even while nothing listens on it."""
    # Any outgoing connection may take an ephemeral port, for instance while its server is restarting.
    low, high = map(int, Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split())
    ports = [port for port in CANDIDATES if not low <= port <= high] or CANDIDATES
    for port in random.SystemRandom().sample(ports, min(len(ports), 100)):
        if _claim(port):
            return port
    raise RuntimeError("found no free port on the loopback interface")


def unsent_bytes(port: int) -> int:
    """What clients have written to this port, and its server has had no room for."""
    sockets = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:]]
    return sum(int(queues.partition(":")[0], 16) for _, _, remote, _, queues, *_ in sockets
               if remote.endswith(f":{port:04X}"))


def _claim(port: int) -> bool:
    # An abstract socket's name is a lock between processes that leaves no file and dies with its holder.
    claim = socket.socket(socket.AF_UNIX)
    try:
        claim.bind(f"\0outbox-relay-test-port-{port}")
        with socket.socket() as probe:
            probe.bind((LOOPBACK, port))
    except OSError as error:
        claim.close()
        if error.errno != errno.EADDRINUSE:
            raise
        return False
    _claims.append(claim)
    return True
