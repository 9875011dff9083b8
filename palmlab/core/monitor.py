"""How long work shows its progress and learns that it should stop."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field

from palmlab.core.errors import Cancelled


@dataclass(frozen=True)
class Monitor:
    """`on_progress(stage, done, total)` may be called from any thread. Set `cancel` to stop."""

    on_progress: Callable[[str, int, int], None] | None = None
    cancel: threading.Event = field(default_factory=threading.Event)

    def check(self) -> None:
        if self.cancel.is_set():
            raise Cancelled

    def report(self, stage: str, done: int, total: int) -> None:
        """Show progress, and raise `Cancelled` if the user asked to stop."""
        self.check()
        if self.on_progress:
            self.on_progress(stage, done, total)
