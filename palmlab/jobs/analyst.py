"""The process that judges, compresses and recognises while the rig works."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future, wait
from contextlib import suppress
from typing import Any

from palmlab.core.errors import PalmlabError
from palmlab.core.monitor import Monitor
from palmlab.jobs.pools import POLL_S, WORKER_DIED, Result, start_pool

# A job takes seconds. This leaves room for a first compile, or for cutting a large study's ROIs again.
DEADLINE_S = 900.0


class Analyst:
    """One warmed-up process, at a lower priority than the devices. It is replaced if it dies or hangs.

    `warm_up` starts there at once, and must be safe to repeat. Any thread may call any method.
    """

    def __init__(self, warm_up: Callable[[], None], deadline_s: float = DEADLINE_S) -> None:
        self._warm_up, self._deadline_s, self._closed = warm_up, deadline_s, False
        self._turn, self._pool_lock = threading.Lock(), threading.Lock()
        self._start()

    def wait_until_ready(self, monitor: Monitor) -> None:
        """Return once the process is alive and warm. Raise what `run` or the warm-up raises."""
        if not self.ready.done() or self.ready.exception():
            monitor.report("Starting the analysis (the first time, it is compiled)", 0, 1)
            self.run(self._warm_up, monitor)
        elif not self._turn.locked():  # A job that is running finds out for itself if the process is gone.
            self.run(int, monitor)

    def run(self, work: Callable[[], Result], monitor: Monitor | None = None) -> Result:
        """Return `work()` from the process. If the process dies, `work` runs once more in a new one.

        Raise `PalmlabError` if that dies too, at the deadline and after `close`, and `Cancelled` on a
        cancel. The work has stopped by then, so it must be safe to interrupt as well as to repeat.
        """
        monitor = monitor or Monitor()
        while not self._turn.acquire(timeout=POLL_S):
            monitor.check()
        try:
            with suppress(BrokenExecutor):
                return self._attempt(work, monitor)
            return self._attempt(work, monitor)
        except BrokenExecutor as error:
            raise PalmlabError(*WORKER_DIED) from error
        finally:
            self._turn.release()

    def close(self) -> None:
        """End the process, whatever it is doing."""
        with self._pool_lock:
            self._closed = True
            self._pool.shutdown(kill_workers=True)

    def _start(self) -> None:
        self._pool = start_pool(1)
        self.ready: Future[None] = self._pool.submit(_warm_then_yield, self._warm_up)

    def _attempt(self, work: Callable[[], Result], monitor: Monitor) -> Result:
        end_s = time.monotonic() + self._deadline_s
        job: Future[Result] | None = None
        try:
            self._wait(self.ready, monitor, end_s)  # Even if it fails: storing a cube needs no warm-up.
            job = self._pool.submit(work)
            self._wait(job, monitor, end_s)
            result: Result = job.result()
            return result
        except BaseException as error:
            # A cancel leaves a warm-up running, because a new process would only begin it again.
            stuck = not job.done() if job else time.monotonic() > end_s
            with self._pool_lock:
                if self._closed:
                    raise PalmlabError("The analysis was closed before it had finished.") from error
                if stuck or isinstance(error, BrokenExecutor):
                    self._pool.shutdown(kill_workers=True)
                    self._start()
            raise

    def _wait(self, future: "Future[Any]", monitor: Monitor, end_s: float) -> None:
        monitor.check()
        while not wait([future], POLL_S).done:
            monitor.check()
            if time.monotonic() > end_s:
                raise PalmlabError(
                    f"The analysis gave no answer in {self._deadline_s:g} s, and was restarted.", "Try again."
                )


def _warm_then_yield(warm_up: Callable[[], None]) -> None:
    import psutil

    try:
        warm_up()
    finally:
        with suppress(psutil.Error):
            process = psutil.Process()
            process.nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", min(process.nice() + 5, 19)))
