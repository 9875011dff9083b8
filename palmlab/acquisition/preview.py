"""Live frames for the screen."""

import threading

from palmlab.core.plan import Frame, Step
from palmlab.devices import Devices

READBACK_ROUNDING_NM = 0.05


class LatestFrame:
    """Holds the newest frame only, so that a slow screen never builds a queue."""

    def __init__(self) -> None:
        self.frames_put = 0
        self._frame: Frame | None = None
        self._lock = threading.Lock()

    def put(self, frame: Frame) -> None:
        """Replace whatever frame is waiting."""
        with self._lock:
            self._frame = frame
            self.frames_put += 1

    def take(self) -> Frame | None:
        """None if nothing has come since the last call."""
        with self._lock:
            frame, self._frame = self._frame, None
        return frame


def preview_frame(
    step: Step, devices: Devices, settling_s: float | None = None, cancel: threading.Event | None = None
) -> Frame:
    """One frame, for which the filter is tuned only if it is elsewhere."""
    tunable, camera = devices.filter, devices.camera
    tuning = tunable.tuning
    if tuning is None or abs(tuning.wavelength_nm - step.wavelength_nm) > READBACK_ROUNDING_NM:
        tunable.check_range([step.wavelength_nm])
        tuning = tunable.tune(step.wavelength_nm, cancel)
    camera.prepare(step.exposure_s, cancel)
    settling_s = tunable.settling_s if settling_s is None else settling_s
    devices.clock.wait_until(tuning.moving_since_s + settling_s, cancel)
    exposure = camera.start_exposure(step.exposure_s)
    return Frame(camera.read_frame(cancel), tuning.wavelength_nm, exposure.exposure_s, 0.0)
