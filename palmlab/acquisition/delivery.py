"""Hands frames to their consumer on another thread, so that a slow disk does not slow the sweep."""

import queue
import threading
from collections.abc import Callable
from typing import Self

from palmlab.core.plan import Frame

_MAX_WAITING_FRAMES = 128  # More than a whole cube; past this the sweep waits for the disk.


class Delivery:
    """In order and with no gap: nothing follows a frame that failed. Leaving waits for the rest."""

    def __init__(self, on_frame: Callable[[Frame], None]) -> None:
        self._on_frame = on_frame
        self._waiting: queue.Queue[Frame | None] = queue.Queue(_MAX_WAITING_FRAMES)
        self._error: BaseException | None = None
        self._thread = threading.Thread(target=self._deliver, name="palmlab-frames", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._waiting.put(None)
        self._thread.join()
        self.check()  # A frame that was not stored matters more than whatever else stopped the sweep.

    def put(self, frame: Frame) -> None:
        """Queue a frame, waiting if the queue is full."""
        self._waiting.put(frame)

    def check(self) -> None:
        """Raise whatever the consumer raised, if it has."""
        if self._error:
            raise self._error

    def _deliver(self) -> None:
        while frame := self._waiting.get():
            if self._error is None:
                try:
                    self._on_frame(frame)
                except BaseException as error:
                    self._error = error
