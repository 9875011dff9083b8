"""How long work shows its progress and learns that it should stop."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field

from palmlab.core.errors import Cancelled


@dataclass(frozen=True)
class Progress:
    """How far a stage has come. `stage` is for people to read; code tells events apart by their type."""

    stage: str = ""
    done: int = 0
    total: int = 0


class BandTaken(Progress):
    """A sweep has one more frame."""


@dataclass(frozen=True)
class Monitor:
    """Calls `on_progress(stage, done, total)` and `on_event(progress)` from any thread. `cancel` stops."""

    on_progress: Callable[[str, int, int], None] | None = None
    cancel: threading.Event = field(default_factory=threading.Event)
    on_event: Callable[[Progress], None] | None = None

    def check(self) -> None:
        """Raise `Cancelled` if the user asked to stop."""
        if self.cancel.is_set():
            raise Cancelled

    def report(self, stage: str, done: int, total: int) -> None:
        """Show progress, and raise `Cancelled` if the user asked to stop."""
        self.check()
        self.show(Progress(stage, done, total))

    def show(self, progress: Progress) -> None:
        """Show progress, whether or not the user asked to stop."""
        if self.on_progress:
            self.on_progress(progress.stage, progress.done, progress.total)
        if self.on_event:
            self.on_event(progress)
