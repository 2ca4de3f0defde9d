"""Time how fast a full queue is emptied: into the inbox, and by a consumer that stores nothing."""
import subprocess
import time

import psycopg

from bench.contenders import LIMIT, LOG, RELAY, Ceiling, Contender, Relay
from bench.drain import SETTLE_S, watch_progress
from bench.figures import Figures
from bench.stage import Stage
from bench.usage import cpu_seconds, peak_megabytes
from bench.workload import QUEUE, Workload
from support.wait import wait_until


class BareConsumer(Ceiling):
    def start(self, stage: Stage, workload: Workload) -> "subprocess.Popen[bytes]":
        return stage.workspace.spawn([self.program, stage.broker_url, QUEUE, str(self.window)], LOG)


class Inbox(Relay):
    def load(self, stage: Stage, workload: Workload) -> None:
        stage.workspace.run([self.program, "migrate"], {"OUTBOX_DATABASE_URL": stage.database_url})

    def start(self, stage: Stage, workload: Workload) -> "subprocess.Popen[bytes]":
        env = {"OUTBOX_DATABASE_URL": stage.database_url, "OUTBOX_BROKER_URL": stage.broker_url,
               "OUTBOX_INBOX_QUEUES": QUEUE}
        return stage.workspace.spawn([self.program, "run"], LOG, env)


CONSUMERS = (BareConsumer(LIMIT, 2_000), Inbox(RELAY))


def intake(stage: Stage, contender: Contender, workload: Workload) -> Figures:
    contender.load(stage, workload)
    filler = Ceiling(LIMIT, 8_000).start(stage, workload)
    wait_until(lambda: stage.queue_depth() == workload.count, "the queue to fill", timeout=600)
    filler.kill()
    stage.execute("CHECKPOINT")

    database_before = cpu_seconds(stage.postgres.pid)
    process = contender.start(stage, workload)
    rate = watch_progress(lambda: workload.count - stage.queue_depth(), process, workload.count)
    time.sleep(SETTLE_S)
    if isinstance(contender, Inbox):
        with psycopg.connect(stage.database_url) as database:
            if (stored := database.execute("SELECT count(*) FROM inbox.pending").fetchall()[0][0]) != workload.count:
                raise RuntimeError(f"{stored:,} of {workload.count:,} messages were stored")
    return {
        "events_per_s": rate,
        "relay_cpu_us": cpu_seconds(process.pid) * 1e6 / workload.count,
        "database_cpu_us": (cpu_seconds(stage.postgres.pid) - database_before) * 1e6 / workload.count,
        "peak_mb": peak_megabytes(process.pid),
    }
