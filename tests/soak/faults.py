"""What can go wrong. Each fault lasts for about `seconds`, and has been mended when it returns."""
import signal
import time
from collections.abc import Callable

from soak.rig import Rig
from support.proxy import Proxy

LEASE_S = 6


def kill_leader(rig: Rig, seconds: float) -> None:
    rig.let_rival_lead()
    time.sleep(seconds)
    rig.rival.kill()
    rig.rival = rig.start_relay()


def restart_leader(rig: Rig, seconds: float) -> None:
    rig.let_rival_lead()
    time.sleep(seconds)
    rig.rival.stop()
    rig.rival = rig.start_relay()


def reload_leader(rig: Rig, seconds: float) -> None:
    rig.leader().signal(signal.SIGHUP)
    time.sleep(seconds / 4)


def freeze_leader(rig: Rig, seconds: float) -> None:
    """Sometimes for longer than the lease lasts, and sometimes not."""
    leader = rig.leader()
    leader.signal(signal.SIGSTOP)
    time.sleep(LEASE_S - 2 + seconds)
    leader.signal(signal.SIGCONT)


def restart_postgres(rig: Rig, seconds: float) -> None:
    _interrupt(rig.stack.postgres.stop, rig.stack.postgres.start, seconds / 2)


def crash_postgres(rig: Rig, seconds: float) -> None:
    _interrupt(lambda: rig.stack.postgres.stop("immediate"), rig.stack.postgres.start, seconds / 2)


def restart_rabbitmq(rig: Rig, seconds: float) -> None:
    _interrupt(rig.stack.rabbitmq.stop, rig.stack.rabbitmq.start, seconds / 2)


def crash_rabbitmq(rig: Rig, seconds: float) -> None:
    _interrupt(rig.stack.rabbitmq.kill, rig.stack.rabbitmq.start, seconds / 2)


def memory_alarm(rig: Rig, seconds: float) -> None:
    with rig.stack.alarm("memory"):
        time.sleep(seconds)


def disk_alarm(rig: Rig, seconds: float) -> None:
    with rig.stack.alarm("disk"):
        time.sleep(seconds)


def cut_database_links(rig: Rig, seconds: float) -> None:
    _silence_and_cut(rig.database_link, seconds)


def cut_broker_links(rig: Rig, seconds: float) -> None:
    _silence_and_cut(rig.broker_link, seconds)


def _interrupt(stop: Callable[[], None], start: Callable[[], None], seconds: float) -> None:
    stop()
    time.sleep(seconds)
    start()


def _silence_and_cut(proxy: Proxy, seconds: float) -> None:
    proxy.silence()
    time.sleep(2 * seconds)
    proxy.restore()
    proxy.cut()


FAULTS = [kill_leader, restart_leader, reload_leader, freeze_leader, restart_postgres, crash_postgres,
          restart_rabbitmq, crash_rabbitmq, memory_alarm, disk_alarm, cut_database_links, cut_broker_links]
