"""The preview's frames and findings, as signals on the window's thread."""

import math
import time

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from palmlab.core.plan import Step
from palmlab.gui.app.session import Session
from palmlab.station.hand_tracker import HandTracker, Position

_POLL_MS = 8
_IDLE_POLL_MS = 100
_STALE_S = 3.0  # The camera waits while the filter is tried again.


class Feed(QObject):
    frame_came = Signal(object)
    checked = Signal()
    stopped = Signal()  # No frames come, and an old one would pass for a live one.

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session
        self.wanted = False  # Whether a page shows the picture. The hand is watched from every page.
        self.wavelength_nm: float | None = None
        self.bench: Step | None = None  # It takes the place of that band while it is set.
        self.fault, self._frame_s = "", 0.0
        self._position: Position | None = None
        self.timer = QTimer(self)
        self.timer.setTimerType(Qt.TimerType.PreciseTimer)
        self.timer.timeout.connect(self._poll)
        self.timer.start(_POLL_MS)

    @property
    def tracker(self) -> HandTracker:
        return self._session.preview.tracker

    def _poll(self) -> None:
        session = self._session
        wavelength_nm = self.bench.wavelength_nm if self.bench else self.wavelength_nm
        session.preview.show(
            wavelength_nm if session.readiness.config else None,
            on_screen=self.wanted,
            exposure_s=self.bench.exposure_s if self.bench else None,
        )
        interval_ms = _POLL_MS if self.wanted or session.rig_busy else _IDLE_POLL_MS
        if interval_ms != self.timer.interval():
            self.timer.setInterval(interval_ms)
        if frame := session.station.frames.take():
            self._frame_s = time.monotonic() if math.isnan(frame.wavelength_nm) else 0.0
            self.frame_came.emit(frame)
        fault, position = session.preview.fault, self.tracker.position
        if fault and time.monotonic() - self._frame_s > _STALE_S:
            self._frame_s = math.inf
            self.stopped.emit()
        if fault != self.fault or (position and not self._position and session.readiness.rig_problem):
            session.read_readiness()
        if fault != self.fault or position is not self._position:
            self.fault, self._position = fault, position
            self.checked.emit()
