"""reaper.py DIRECTORY: at the end of its input, end the processes listed there and remove DIRECTORY.

Each line of input is "PID SIGNAL". The input also ends when its writer dies, so the clean-up runs after a
SIGTERM, a SIGKILL or os._exit, none of which unwinds a `with` block.
"""
import contextlib
import os
import select
import shutil
import signal
import sys

GRACE_MS = 10_000


def end(pidfd: int, first_signal: int) -> None:
    exited = select.poll()
    exited.register(pidfd, select.POLLIN)
    with contextlib.suppress(ProcessLookupError):
        for number in (first_signal, signal.SIGKILL):
            signal.pidfd_send_signal(pidfd, number)
            signal.pidfd_send_signal(pidfd, signal.SIGCONT)  # a test may have frozen it
            if exited.poll(GRACE_MS):
                return


def main(directory: str) -> None:
    # A pidfd, unlike a pid, never comes to mean another process.
    processes: list[tuple[int, int]] = []
    for line in sys.stdin:
        pid, number = map(int, line.split())
        with contextlib.suppress(ProcessLookupError):
            processes.append((os.pidfd_open(pid), number))
    for pidfd, number in reversed(processes):
        end(pidfd, number)
    shutil.rmtree(directory)


if __name__ == "__main__":
    main(sys.argv[1])
