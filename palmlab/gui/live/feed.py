"""The live frames, and what they say of the hand."""

import math
import time
from functools import partial

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from palmlab.core.labels import Hand
from palmlab.core.plan import Frame
from palmlab.gui.app.session import Session
from palmlab.gui.app.threads import Latest
from palmlab.recognition.roi.placement import Placement
from palmlab.recognition.roi.resample import cut_nearest
from palmlab.station.hand_tracker import Position, check_position

_POLL_MS = 8
_IDLE_POLL_MS = 100
_CHECK_EVERY_S = 0.15
_STILL = 0.03  # Of the span between the finger gaps, from one check to the next.
_SPARE_S = 1.0


class Feed(QObject):
    frame_came = Signal(object)
    checked = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session
        self.wanted = False
        self.wavelength_nm: float | None = None
        self.sweep_s = 0.0  # Of the sweep to come, for which the hand must have time left.
        self.position: Position | None = None
        self.steady = False  # Ready, and in one place, in two checks running.
        self.lift_needed = False
        self.fault = ""
        self._expected_hand: Hand | None = None
        self._previewing: object = None
        self._checked_s = 0.0
        self._gone = False
        self._last_palm: tuple[float, Placement, float] | None = None  # Its band, place and mean counts.
        self._checks = Latest(session.workers)
        self.timer = QTimer(self)
        self.timer.setTimerType(Qt.TimerType.PreciseTimer)
        self.timer.timeout.connect(self._poll)
        self.timer.start(_POLL_MS)
        session.changed.connect(self._steer)

    def expect(self, hand: Hand | None, sweep_s: float) -> None:
        self.sweep_s = sweep_s
        if hand != self._expected_hand:
            self._expected_hand = hand
            self.forget()

    def forget(self) -> None:
        """What was seen so far says nothing of what is there now."""
        self._checks.forget()
        self.position, self.steady, self._gone = None, False, False
        self.checked.emit()

    def _steer(self) -> None:
        session = self._session
        # Lamps that palmlab has lit are watched from every page, to keep the limit for a hand.
        watching = session.readiness.config is not None and (self.wanted or session.station.lamps_lit)
        wavelength_nm = self.wavelength_nm if watching and not session.rig_busy else None
        if (session.station, wavelength_nm) != self._previewing:
            self._previewing = session.station, wavelength_nm
            session.station.preview(wavelength_nm)
            self.forget()
        interval_ms = _POLL_MS if watching or session.rig_busy else _IDLE_POLL_MS
        if interval_ms != self.timer.interval():
            self.timer.setInterval(interval_ms)

    def _poll(self) -> None:
        self._steer()
        station = self._session.station
        if station.fault != self.fault:
            self.fault = station.fault
            self.forget()
            self._session.read_readiness()
        if frame := station.frames.take():
            self.frame_came.emit(frame)
            if (
                frame.time_s == 0 and not self._session.rig_busy
            ):  # A sweep's dim bands would pass for no hand.
                self._check(frame)

    def _check(self, frame: Frame) -> None:
        if not self._checks.busy and time.monotonic() - self._checked_s >= _CHECK_EVERY_S:
            self._checked_s = time.monotonic()
            work = partial(check_position, self._session.station, frame, self._expected_hand)
            self._checks.run(work, partial(self._note, frame))

    def _note(self, frame: Frame, position: Position) -> None:
        before, self.position = self.position, position
        if before is None and self._session.readiness.rig_problem:  # It works now.
            self._session.read_readiness()
        self.steady = before is not None and _ready_and_still(before, position)
        config = self._session.readiness.config
        was_gone, self._gone = self._gone, self._has_left(frame, position)
        if self.steady and not self.lift_needed and (place := position.check.placement):
            self._last_palm = frame.wavelength_nm, place, cut_nearest(frame.counts, place).mean()
        if not self._gone and config:
            left_s = config.lamp.limit_s - self.sweep_s - _SPARE_S
            self.lift_needed |= 0 < left_s < self._session.station.hand_timer.elapsed_s
        elif was_gone and not self._session.lamps_off:  # The dark hides a hand too.
            self.lift_needed = False
            self._session.station.hand_timer.lift()
        self.checked.emit()

    def _has_left(self, frame: Frame, position: Position) -> bool:
        """Pegs or noise can pass for a hand, so no edge at all, or dark where the palm lay, counts too."""
        if not position.hand_in_view or (self.lift_needed and not position.check.focus):
            return True
        if not (self.lift_needed and self._last_palm):
            return False
        wavelength_nm, place, counts = self._last_palm
        return frame.wavelength_nm == wavelength_nm and cut_nearest(frame.counts, place).mean() < counts / 2


def _ready_and_still(before: Position, now: Position) -> bool:
    was, place = before.check.placement, now.check.placement
    if before.prompt or now.prompt or was is None or place is None:
        return False
    moved_px = max(math.dist(was.left_gap, place.left_gap), math.dist(was.right_gap, place.right_gap))
    return moved_px < _STILL * place.span_px
