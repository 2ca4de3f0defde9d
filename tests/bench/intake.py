"""Time how fast a full queue is emptied: into the inbox, and by a consumer that stores nothing."""
import time

from bench.contenders import LIMIT, LOG, Ceiling, Contender, Process, Relay
from bench.drain import SETTLE_S, watch_progress
from bench.figures import Figures
from bench.stage import Stage
from bench.usage import Meter
from bench.workload import QUEUE, Workload
from support.wait import wait_until


class BareConsumer(Ceiling):
    def start(self, stage: Stage, workload: Workload) -> Process:
        return stage.workspace.spawn([self.program, stage.broker_url, QUEUE, str(self.window)], LOG)


def fill_queue(stage: Stage, workload: Workload) -> None:
    filler = Ceiling(LIMIT, 8_000).start(stage, workload)
    wait_until(lambda: stage.queue_depth() == workload.count, "the queue to fill", timeout=600)
    filler.kill()


def intake(stage: Stage, contender: Contender, workload: Workload) -> Figures:
    if isinstance(contender, Relay):
        contender.migrate(stage)
    fill_queue(stage, workload)
    stage.execute("CHECKPOINT")

    meter = Meter(stage)
    process = contender.start(stage, workload)
    rate = watch_progress(lambda: workload.count - stage.queue_depth(), process, workload.count)
    time.sleep(SETTLE_S)
    figures = {"events_per_s": rate, **meter.per_event(process, workload.count)}
    if isinstance(contender, Relay) and (stored := stage.one("SELECT count(*) FROM inbox.message")) != workload.count:
        raise RuntimeError(f"{stored:,} of {workload.count:,} messages were stored")
    return figures
