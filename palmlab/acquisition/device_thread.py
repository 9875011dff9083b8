"""The one thread that touches the devices."""

import logging
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from palmlab.core.errors import Cancelled

T = TypeVar("T")
IdleJob = Callable[[threading.Event], None]


class DeviceThread:
    """Runs jobs one at a time, and an idle job between them."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._jobs: deque[tuple[Callable[[], Any], Future[Any]]] = deque()
        self._idle_job: IdleJob | None = None
        self._interrupt = threading.Event()
        self._closed = False
        self._thread = threading.Thread(target=self._run, name="palmlab-devices", daemon=True)
        self._thread.start()

    def submit(self, job: Callable[[], T]) -> Future[T]:
        """Run `job` after those before it, interrupting the idle job."""
        future: Future[T] = Future()
        with self._changed:
            if self._closed:
                raise RuntimeError("The device thread is closed.")
            self._jobs.append((job, future))
            self._wake()
        return future

    def set_idle_job(self, job: IdleJob | None) -> None:
        """Repeat `job` while there is nothing else to do. Its event is set when it should give way.

        It may then raise `Cancelled`. Any other error is logged, and ends the repeats.
        """
        with self._changed:
            self._idle_job = job
            self._wake()

    def close(self) -> None:
        """Wait for the jobs already submitted, since the last may be the one that switches the lamps off."""
        with self._changed:
            self._closed = True
            self._wake()
        if threading.current_thread() is not self._thread:
            self._thread.join()

    def _wake(self) -> None:
        self._interrupt.set()
        self._changed.notify()

    def _run(self) -> None:
        while self._run_next():
            pass

    def _run_next(self) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: self._jobs or self._idle_job or self._closed)
            waiting = self._jobs.popleft() if self._jobs else None
            idle_job = None if self._closed else self._idle_job
            self._interrupt.clear()
        if waiting:
            _run_job(*waiting)
        elif idle_job:
            self._run_idle_job(idle_job)
        return bool(waiting or idle_job)

    def _run_idle_job(self, job: IdleJob) -> None:
        try:
            job(self._interrupt)
        except Cancelled:
            pass
        except Exception:
            logging.getLogger(__name__).exception("The preview stopped")
            with self._changed:
                if self._idle_job is job:
                    self._idle_job = None


def _run_job(job: Callable[[], T], future: Future[T]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            result = job()
        except BaseException as error:
            future.set_exception(error)
        else:
            future.set_result(result)
