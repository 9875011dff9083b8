"""Time as drivers and simulators see it, passed in so that tests need not wait."""

import threading
import time
from typing import Protocol

from palmlab.core.errors import Cancelled

_CANCEL_POLL_S = 0.02


class Clock(Protocol):
    def now_s(self) -> float: ...

    def wait_until(self, time_s: float, cancel: threading.Event | None = None) -> None:
        """Return at `time_s` or later; raise `Cancelled` as soon as `cancel` is set."""


class RealClock:
    def now_s(self) -> float:
        return time.perf_counter()

    def wait_until(self, time_s: float, cancel: threading.Event | None = None) -> None:
        # Event.wait rounds up to 16 ms on Windows; time.sleep has a high-resolution timer there.
        while not (cancel and cancel.is_set()):
            left_s = time_s - self.now_s()
            if left_s <= 0:
                return
            time.sleep(min(left_s, _CANCEL_POLL_S))
        raise Cancelled


class FastClock:
    """Simulated time, which passes only while somebody waits."""

    def __init__(self) -> None:
        self._now_s = 0.0

    def now_s(self) -> float:
        return self._now_s

    def wait_until(self, time_s: float, cancel: threading.Event | None = None) -> None:
        if cancel and cancel.is_set():
            raise Cancelled
        self._now_s = max(self._now_s, time_s)
