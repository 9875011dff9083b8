"""Live frames whenever the rig is idle, for the screen and for the hand tracker."""

import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

from palmlab.acquisition.preview import preview_frame
from palmlab.core.bands import find_band
from palmlab.core.errors import Cancelled, PalmlabError
from palmlab.core.plan import Step
from palmlab.rig.opening import Rig
from palmlab.station.hand_tracker import HandTracker
from palmlab.station.station import Station, uncalibrated_step

DEFAULT_BAND_NM = 760.0  # The paper finds the hand in this one.
_CHECK_EVERY_S = 0.15
_RETRY_S = _GLANCE_EVERY_S = 1.0


class Preview:
    """Puts frames in the station's `frames`. `fault` says why they have stopped, if they have."""

    def __init__(self, station: Station) -> None:
        self._station = station
        self.tracker, self.fault = HandTracker(station.lamps), ""
        self._checker = ThreadPoolExecutor(1, "palmlab-tracker")
        self._check: Future[None] | None = None
        self._checked_s = 0.0
        self._shown: object = None

    def show(self, wavelength_nm: float | None, *, on_screen: bool = False) -> None:
        """Watch in this band; None stops. Off screen, frames are as few as the lamp guard can do with."""
        if (wavelength_nm, on_screen) != self._shown:
            self._shown = wavelength_nm, on_screen
            job = None if wavelength_nm is None else partial(self._repeat, wavelength_nm, on_screen)
            self._station.devices.set_idle_job(job)
            self.tracker.forget()

    def _repeat(self, wavelength_nm: float, on_screen: bool, interrupt: threading.Event) -> None:
        station = self._station
        try:
            station.run_here(partial(self._take, wavelength_nm, interrupt))
        except PalmlabError as error:
            self.fault = str(error)
            self.tracker.forget()
            interrupt.wait(_RETRY_S)
        if not on_screen:
            watched = station.lamps.status().hand_s or station.config.lamp.controlled
            interrupt.wait(_CHECK_EVERY_S if watched else _GLANCE_EVERY_S)

    def _take(self, wavelength_nm: float, interrupt: threading.Event, rig: Rig) -> None:
        calibration, step = self._station.calibration, uncalibrated_step(wavelength_nm, rig)
        if calibration and (band := find_band(wavelength_nm, calibration.wavelengths_nm)) is not None:
            step = Step(wavelength_nm, calibration.exposures_s[band])
        taken_s = time.monotonic()
        try:
            frame = preview_frame(
                step, rig.devices, calibration.settling_s if calibration else None, interrupt
            )
        except Cancelled:  # Giving way to a sweep is no reason to put the lamps out.
            return
        self._station.frames.put(frame)
        self.fault = ""
        if (not self._check or self._check.done()) and taken_s - self._checked_s >= _CHECK_EVERY_S:
            self._checked_s, full_scale_counts = taken_s, rig.devices.camera.full_scale_counts
            self._check = self._checker.submit(self.tracker.see, frame, full_scale_counts, taken_s)
