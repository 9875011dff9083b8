"""Live frames whenever the rig is idle, for the screen and for the hand tracker."""

import math
import threading
import time
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

import numpy as np

from palmlab.acquisition.preview import READBACK_ROUNDING_NM, preview_frame
from palmlab.core.errors import Cancelled, PalmlabError
from palmlab.core.plan import Frame, Step
from palmlab.devices import TunableFilter
from palmlab.rig.opening import Rig
from palmlab.station.hand_tracker import HandTracker
from palmlab.station.station import Station, uncalibrated_step

DEFAULT_BAND_NM = 760.0  # The paper finds the hand in this one.
_CHECK_EVERY_S = 0.15
_RETRY_S = _GLANCE_EVERY_S = _CONFIRM_EVERY_S = 1.0
_WAIT_PER_RETRY = 4  # A silent filter takes seconds to give up on, and meanwhile there is no picture.


def default_band_nm(bands_nm: Iterable[float]) -> float:
    """Return the one of these bands in which the hand is best watched."""
    return min(bands_nm, key=lambda nm: abs(nm - DEFAULT_BAND_NM))


class Preview:
    """Puts frames in the station's `frames`. `fault` says why the rig cannot capture, if it cannot.

    While only the filter or the supply is down, frames still come, with a wavelength of NaN.
    """

    def __init__(self, station: Station) -> None:
        self._station = station
        self.tracker, self.fault = HandTracker(station.lamps), ""
        self._checker = ThreadPoolExecutor(1, "palmlab-tracker")
        self._check: Future[None] | None = None
        self._checked_s = self._confirmed_s = self._retry_s = 0.0
        self._shown: object = None

    def show(
        self, wavelength_nm: float | None, *, on_screen: bool = False, exposure_s: float | None = None
    ) -> None:
        """Watch in this band; None stops. Off screen, frames are as few as the lamp guard can do with.

        `exposure_s` takes the place of the calibration's.
        """
        if (wavelength_nm, on_screen, exposure_s) != self._shown:
            self._shown = wavelength_nm, on_screen, exposure_s
            job = (
                None if wavelength_nm is None else partial(self._repeat, wavelength_nm, on_screen, exposure_s)
            )
            self._station.devices.set_idle_job(job)
            self.tracker.forget()

    def _repeat(
        self, wavelength_nm: float, on_screen: bool, exposure_s: float | None, interrupt: threading.Event
    ) -> None:
        station, started_s = self._station, time.monotonic()
        if started_s < self._retry_s and not station.connected:
            if not (on_screen and self._take_without_filter(exposure_s, interrupt)):
                self._retry_s = 0.0  # There is no picture to make room for.
                interrupt.wait(_RETRY_S)
            return
        try:
            station.run_here(partial(self._take, wavelength_nm, exposure_s, interrupt))
        except PalmlabError as error:
            self.fault = str(error)
            self.tracker.forget()
            self._retry_s = time.monotonic() + max(_RETRY_S, _WAIT_PER_RETRY * (time.monotonic() - started_s))
            if station.connected:
                interrupt.wait(_RETRY_S)
        if not (on_screen or self.fault):
            watched = station.lamps.status().hand_s or station.config.lamp.controlled
            interrupt.wait(_CHECK_EVERY_S if watched else _GLANCE_EVERY_S)

    def _take(
        self, wavelength_nm: float, exposure_s: float | None, interrupt: threading.Event, rig: Rig
    ) -> None:
        calibration, devices = self._station.calibration, rig.devices
        step, taken_s = uncalibrated_step(wavelength_nm, devices.camera), time.monotonic()
        references = None
        if calibration:
            nearest = int(np.abs(np.subtract(calibration.wavelengths_nm, wavelength_nm)).argmin())
            references = calibration.references.select([nearest])
            step = Step(wavelength_nm, calibration.exposures_s[nearest])
        # An exposure that somebody chose may hide a hand, so the lamp guard gets frames of its own.
        due = taken_s - self._checked_s >= (_GLANCE_EVERY_S if exposure_s else _CHECK_EVERY_S)
        watch = due and (not self._check or self._check.done())
        settling_s = calibration.settling_s if calibration else None
        try:
            if taken_s - self._confirmed_s >= _CONFIRM_EVERY_S:
                self._confirm_filter(wavelength_nm, devices.filter, interrupt)
            if watch or not exposure_s:
                frame = preview_frame(step, devices, settling_s, interrupt)
            if watch:
                self._checked_s, full_scale_counts = taken_s, devices.camera.full_scale_counts
                self._check = self._checker.submit(
                    self.tracker.see, frame, full_scale_counts, taken_s, references
                )
            if exposure_s:
                frame = preview_frame(Step(wavelength_nm, exposure_s), devices, settling_s, interrupt)
        except Cancelled:  # Giving way to a sweep is no reason to put the lamps out.
            return
        self._station.frames.put(frame)
        self.fault = ""

    def _confirm_filter(
        self, wavelength_nm: float, tunable: TunableFilter, interrupt: threading.Event
    ) -> None:
        """A filter that stays at one band is never spoken to, so nothing else would show that it is gone."""
        if (before := tunable.tuning) and abs(before.wavelength_nm - wavelength_nm) <= READBACK_ROUNDING_NM:
            tunable.tune(wavelength_nm, interrupt)
            tunable.tuning = before  # It has not moved, so it need not settle again.
        self._confirmed_s = time.monotonic()

    def _take_without_filter(self, exposure_s: float | None, interrupt: threading.Event) -> bool:
        rig = self._station.held_rig
        if not (rig and (camera := rig.camera)):
            return False
        try:
            exposure = camera.start_exposure(exposure_s or uncalibrated_step(math.nan, camera).exposure_s)
            self._station.frames.put(Frame(camera.read_frame(interrupt), math.nan, exposure.exposure_s, 0.0))
        except Cancelled:
            pass
        except PalmlabError:
            rig.camera = None  # The next try opens it afresh.
            return False
        return True
