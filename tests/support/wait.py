"""Waiting on a condition, not on a clock."""
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

FIRST_PAUSE_S = 0.002
LONGEST_PAUSE_S = 0.05


def wait_until(condition: Callable[[], T | None], what: str = "", timeout: float = 30.0) -> T:
    """Poll `condition` and return its first truthy value, or raise an AssertionError that names `what`."""
    __tracebackhide__ = True  # pytest then points at the caller's line
    deadline = time.monotonic() + timeout
    pause = FIRST_PAUSE_S
    while not (value := condition()):
        if time.monotonic() >= deadline:
            raise AssertionError(f"waited {timeout:g} s for {what or 'a condition'}; it last gave {value!r}")
        time.sleep(pause)
        pause = min(pause * 2, LONGEST_PAUSE_S)
    return value
