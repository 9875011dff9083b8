"""What a study keeps of its lamps: each visit's time under them, overruns, cut-offs and the limit."""

import math
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial

from palmlab.rig.config import LampConfig
from palmlab.storage.registry import Registry

Visit = tuple[str, int]  # A volunteer's ID, and the session.
_CUT_OFF, _OVERRUN, _LIMIT = "lamp cut-off", "lamp overrun", "lamp limit"


class LampLog:
    """Writes through `later`, which must return at once, so that no disk can hold up the guard."""

    def __init__(self, registry: Registry, later: Callable[[Callable[[], None]], object]) -> None:
        self._registry, self._later = registry, later

    def limit(self, config: LampConfig) -> None:
        """Audit the limit that is in force, unless it is the one that was audited last."""
        detail = f"{config.limit_s:g} s" + f", then a rest of {config.rest_s:g} s" * config.controlled
        if [entry.detail for entry in self._registry.audit(_LIMIT)[-1:]] != [detail]:
            self._registry.note(_LIMIT, detail)

    def since_cut_off_s(self) -> float:
        """Return how long ago any palmlab last put this study's lamps out at the limit."""
        for entry in self._registry.audit(_CUT_OFF)[-1:]:
            ago_s = (datetime.now(UTC) - datetime.fromisoformat(entry.time_utc)).total_seconds()
            return max(ago_s - 1, 0.0)  # The trail rounds down to a second.
        return math.inf

    def cut_off(self, visit: Visit | None, reason: str) -> None:
        self._note(_CUT_OFF, reason, visit)

    def overrun(self, visit: Visit | None) -> None:
        self._note(_OVERRUN, "A hand passed the limit.", visit)

    def overrun_ended(self, visit: Visit | None, seconds: float) -> None:
        self._note(_OVERRUN, f"It ended after {seconds:.1f} s under the lamps.", visit)

    def time_under_lamps(self, visit: Visit | None, seconds: float) -> None:
        if visit:
            self._later(partial(self._registry.add_lamp_time, *visit, seconds))

    def _note(self, action: str, detail: str, visit: Visit | None) -> None:
        self._later(partial(self._registry.note, action, detail, visit[0] if visit else None))
