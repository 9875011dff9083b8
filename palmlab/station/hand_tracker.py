"""What the live frames say of the hand, for the operator and for the lamp guard."""

import threading
import time
from dataclasses import dataclass, replace

from palmlab.core.labels import Hand
from palmlab.core.plan import Frame
from palmlab.core.references import References
from palmlab.recognition.quality import FrameCheck, inspect_frame, lighting_problem
from palmlab.recognition.roi.locate import NO_HAND
from palmlab.recognition.roi.placement import Placement
from palmlab.recognition.roi.resample import cut_nearest
from palmlab.station.lamp_guard import SPARE_S, LampGuard

_STILL = 0.03  # Of the span between the finger gaps, from one check to the next.


@dataclass(frozen=True)
class Position:
    frame: Frame
    check: FrameCheck
    hand_in_view: bool
    wrong_hand: bool
    steady: bool  # Ready, and in one place, in two checks running.


class HandTracker:
    """One thread calls `see`, and any may read `position` and `lift_needed`."""

    def __init__(self, lamps: LampGuard) -> None:
        self._lamps, self._lock = lamps, threading.Lock()
        self.position: Position | None = None
        self.lift_needed = False
        self.sweep_s = 0.0  # Of the sweep to come, for which the hand must have time left.
        self.expected_hand: Hand | None = None
        self._forgotten_s, self._gone = 0.0, False
        self._last_palm: tuple[float, Placement, float] | None = None  # Its band, place and mean counts.

    @property
    def steady(self) -> bool:
        return bool((position := self.position) and position.steady)

    def expect(self, hand: Hand | None, sweep_s: float) -> None:
        self.sweep_s = sweep_s
        if hand != self.expected_hand:
            self.expected_hand = hand
            self.forget()

    def forget(self, *, lift: bool = False) -> None:
        """Drop what has been seen so far. With `lift`, the hand must be seen to leave."""
        with self._lock:
            self.position, self._gone, self._forgotten_s = None, False, time.monotonic()
            self.lift_needed |= lift

    def see(
        self, frame: Frame, full_scale_counts: int, taken_s: float, references: References | None = None
    ) -> None:
        """Check a preview frame, whose exposure began no earlier than that `time.monotonic()`.

        `references` are those of its band and exposure, if there are any.
        """
        check = inspect_frame(frame.counts, full_scale_counts, self.expected_hand, references)
        if references and check.placement and not check.prompt:
            check = replace(check, prompt=lighting_problem(frame, references, check.placement))
        with self._lock:
            if taken_s < self._forgotten_s:
                return
            before, lamps = self.position, self._lamps
            wrong = bool(check.placement and check.placement.is_other_than(self.expected_hand))
            self.position = Position(
                frame, check, check.prompt != NO_HAND, wrong, _ready_and_still(before, check)
            )
            if self.steady and not self.lift_needed and (place := check.placement):
                self._last_palm = frame.wavelength_nm, place, cut_nearest(frame.counts, place).mean()
            was_gone, self._gone = self._gone, self._has_left(frame, check)
            if not self._gone:
                lamps.hand_placed()
                left_s = lamps.config.limit_s - self.sweep_s - SPARE_S
                self.lift_needed |= lamps.status().hand_s > (left_s if left_s > 0 else lamps.config.limit_s)
            elif was_gone:  # One odd frame must not restart a hand's time.
                lamps.hand_gone(taken_s)
                self.lift_needed &= lamps.status().hand_s > 0

    def _has_left(self, frame: Frame, check: FrameCheck) -> bool:
        """Pegs or noise can pass for a hand, so no edge at all, or dark where the palm lay, counts too."""
        if check.prompt == NO_HAND or (self.lift_needed and not check.focus):
            return True
        if not (self.lift_needed and self._last_palm):
            return False
        wavelength_nm, place, counts = self._last_palm
        return frame.wavelength_nm == wavelength_nm and cut_nearest(frame.counts, place).mean() < counts / 2


def _ready_and_still(before: Position | None, now: FrameCheck) -> bool:
    was, place = before and before.check.placement, now.placement
    if not (before and was and place) or before.check.prompt or now.prompt:
        return False
    return place.apart(was) < _STILL
