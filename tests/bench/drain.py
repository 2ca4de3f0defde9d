"""Time how fast a contender moves a committed backlog into the queue."""
import subprocess
import time
from collections.abc import Callable

from bench.contenders import LOG, Contender, Process
from bench.figures import Figures
from bench.stage import Stage
from bench.usage import Meter
from bench.workload import Workload

SAMPLE_S = 0.02
STALL_S = 60.0
SETTLE_S = 0.5
STOP_S = 15.0


def drain(stage: Stage, contender: Contender, workload: Workload) -> Figures:
    contender.load(stage, workload)
    stage.execute("ANALYZE", "CHECKPOINT")

    expected, meter = contender.arrivals(workload), Meter(stage)
    process = contender.start(stage, workload)
    try:
        rate = watch_progress(stage.queue_depth, process, expected)
        # Recording the last outcomes comes after the last publish, and is part of the cost.
        time.sleep(SETTLE_S)
        require_running(process)
        figures = {"events_per_s": rate, **meter.per_event(process, workload.count)}
        process.terminate()
        process.wait(STOP_S)
        if (arrived := stage.queue_depth()) != expected:
            raise RuntimeError(f"{arrived:,} messages arrived for {expected:,} events")
    except (RuntimeError, subprocess.TimeoutExpired) as error:
        raise RuntimeError(f"{contender.label}: {error}\n{stage.workspace.read(LOG)[-4000:]}") from None
    return figures


def watch_progress(progress: Callable[[], int], process: Process, count: int) -> float:
    """Return the events per second by a count of those moved, leaving out start-up and the first few events."""
    warm_up = max(1, min(count // 20, 5_000))
    start: tuple[float, int] | None = None
    depth, changed_at = 0, time.monotonic()
    while depth < count:
        time.sleep(SAMPLE_S)
        require_running(process)
        seen, now = progress(), time.monotonic()
        if seen > depth:
            depth, changed_at = seen, now
        elif now - changed_at > STALL_S:
            raise RuntimeError(f"it stalled after {depth:,} of {count:,} events")
        if start is None and warm_up <= depth < count:
            start = (changed_at, depth)
    if start is None:
        raise RuntimeError("it was over too soon to be timed; raise --count")
    return (depth - start[1]) / (changed_at - start[0])


def require_running(process: Process) -> None:
    if process.poll() is not None:
        raise RuntimeError(f"it exited with status {process.returncode}")
