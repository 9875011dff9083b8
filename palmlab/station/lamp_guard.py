"""How long the hand has been under the lamps. Keeping to the lab's limit does not make an exposure safe."""

import time
from collections.abc import Callable

from palmlab.core.errors import InputError


class HandTimer:
    def __init__(self, now_s: Callable[[], float] = time.monotonic) -> None:
        self._now_s = now_s
        self._since_s: float | None = None

    @property
    def placed(self) -> bool:
        return self._since_s is not None

    @property
    def elapsed_s(self) -> float:
        since_s = self._since_s
        return 0.0 if since_s is None else self._now_s() - since_s

    def place(self) -> None:
        """A hand that was there already keeps its time."""
        if self._since_s is None:
            self._since_s = self._now_s()

    def lift(self) -> None:
        self._since_s = None

    def require_time_for(self, sweep_s: float, limit_s: float) -> None:
        if sweep_s > limit_s:
            raise InputError(
                f"The sweep takes {sweep_s:.1f} s, and this lab's limit under the lamps is {limit_s:g} s. "
                "Capture fewer bands, or have the lab review limit_s in the rig file."
            )
        if self.elapsed_s + sweep_s > limit_s:
            raise InputError(
                f"The hand has been under the lamps for {self.elapsed_s:.0f} s, and a sweep of "
                f"{sweep_s:.0f} s "
                f"would pass this lab's limit of {limit_s:g} s. Lift the hand and let it cool, then capture."
            )
