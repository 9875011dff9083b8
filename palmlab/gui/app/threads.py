"""Blocking work on other threads, with its outcome handed back to the window's thread."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Qt, Signal

from palmlab.core.errors import Cancelled, HandError
from palmlab.gui.app.wording import REMEDIES, with_visits
from palmlab.gui.widgets.basic import Notice, Text, Tone
from palmlab.jobs.log import explain

Result = TypeVar("Result")
_THREADS = 16  # Most of them only wait, so none may keep another's work queued.


@dataclass(frozen=True)
class Failure:
    message: str
    cancelled: bool
    of_the_hand: bool = False

    @property
    def tone(self) -> Tone:
        return "info" if self.cancelled else "bad"


Failed = Callable[[Failure], object]


def shown_in(place: Notice | Text) -> Failed:
    """Return a handler that shows a failure there."""
    return lambda failure: place.tell(failure.tone, failure.message)


class Workers(QObject):
    """`failed` hears of every failure that has no handler of its own."""

    _finished = Signal(object)

    def __init__(self, failed: Failed) -> None:
        super().__init__()
        self.failed = failed
        self._pools = [ThreadPoolExecutor(_THREADS, "palmlab-window")]
        self._listening = True
        self._finished.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    def run(
        self,
        work: Callable[[], Result],
        done: Callable[[Result], object],
        failed: Failed | None = None,
        pool: int = 0,
    ) -> None:
        def attempt() -> None:
            try:
                outcome = partial(done, work())
            except Exception as error:
                outcome = partial(
                    failed or self.failed,
                    Failure(
                        with_visits(explain(error, REMEDIES)),
                        isinstance(error, Cancelled),
                        isinstance(error, HandError),
                    ),
                )
            self._finished.emit(outcome)

        if self._listening:
            self._pools[pool].submit(attempt)

    def add_pool(self) -> int:
        """One thread, for work that repeats. Each thread that took a turn would keep the memory it used."""
        self._pools.append(ThreadPoolExecutor(1, "palmlab-window"))
        return len(self._pools) - 1

    def stop_listening(self) -> None:
        self._listening = False

    def wait(self) -> None:
        for pool in self._pools:
            pool.shutdown()

    def _deliver(self, outcome: Callable[[], object]) -> None:
        if self._listening:
            outcome()


class Latest:
    """One piece of work at a time. Of the requests made meanwhile, only the last is run."""

    def __init__(self, workers: Workers) -> None:
        self.busy = False
        self._workers, self._pool = workers, workers.add_pool()
        self._waiting: tuple[Callable[[], Any], Callable[[Any], object], Failed] | None = None
        self._wanted = True

    def run(
        self, work: Callable[[], Result], done: Callable[[Result], object], failed: Failed | None = None
    ) -> None:
        self._waiting = work, done, failed or self._workers.failed
        if not self.busy:
            self._next()

    def forget(self) -> None:
        """Drop the answer to whatever has been asked so far."""
        self._waiting, self._wanted = None, False

    def _next(self) -> None:
        self.busy = self._waiting is not None
        if self._waiting:
            (work, done, failed), self._waiting, self._wanted = self._waiting, None, True
            self._workers.run(work, partial(self._finish, done), partial(self._finish, failed), self._pool)

    def _finish(self, tell: Callable[[Any], object], outcome: object) -> None:
        wanted = self._wanted
        self._next()
        if wanted:
            tell(outcome)
