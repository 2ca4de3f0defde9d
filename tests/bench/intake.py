"""Time how fast a full queue is emptied: into the inbox, and by a consumer that stores nothing."""
import time

from bench.calls import fill_queue
from bench.contenders import LOG, Ceiling, Contender, Process, Relay
from bench.drain import SETTLE_S, watch_progress
from bench.figures import Figures
from bench.stage import Stage
from bench.usage import Meter
from bench.workload import QUEUE, Workload


class BareConsumer(Ceiling):
    def start(self, stage: Stage, workload: Workload) -> Process:
        return stage.workspace.spawn([self.program, stage.broker_url, QUEUE, str(self.window)], LOG)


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
    if isinstance(contender, Relay) and (stored := stage.one("SELECT count(*) FROM inbox.pending")) != workload.count:
        raise RuntimeError(f"{stored:,} of {workload.count:,} messages were stored")
    return figures
