"""What running processes have used, from /proc."""
import os
from pathlib import Path
from typing import Any

import psycopg

from bench.contenders import Process
from bench.stage import Stage

TICKS_PER_S = os.sysconf("SC_CLK_TCK")


def cpu_seconds(pid: int) -> float:
    """The CPU time of a process, of its live children and of those it has reaped."""
    ticks = 0
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            fields = stat.read_text().rsplit(")", 1)[1].split()
        except OSError:  # it has just exited
            continue
        if pid in (int(stat.parent.name), int(fields[1])):
            ticks += sum(map(int, fields[11:15]))  # utime, stime, cutime, cstime
    return ticks / TICKS_PER_S


def ended_children_cpu_seconds(pid: int) -> float:
    """Of a postmaster, this is the work of the backends that have ended, without that of its background processes."""
    return sum(map(int, Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[13:15])) / TICKS_PER_S


def backend_cpu_us(connection: psycopg.Connection[Any]) -> float:
    return int(Path(f"/proc/{connection.info.backend_pid}/schedstat").read_text().split()[0]) / 1000


def peak_megabytes(pid: int) -> float:
    """The most resident memory that a process has had, shared libraries included."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


class Meter:
    """Made just before a contender starts."""

    def __init__(self, stage: Stage) -> None:
        self._before = {server.pid: cpu_seconds(server.pid)
                        for server in (stage.servers.postgres, stage.servers.rabbitmq)}

    def per_event(self, process: Process, count: int) -> dict[str, float]:
        database, broker = ((cpu_seconds(pid) - before) * 1e6 / count for pid, before in self._before.items())
        relay = cpu_seconds(process.pid) * 1e6 / count
        return {"relay_cpu_us": relay, "database_cpu_us": database, "cpu_us": relay + database,
                "broker_cpu_us": broker, "peak_mb": peak_megabytes(process.pid)}
