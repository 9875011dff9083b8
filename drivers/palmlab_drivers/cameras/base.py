"""What every camera driver does alike: crop, discard, keep a deadline and refuse a stale frame."""

import threading
import zlib
from abc import abstractmethod
from collections import deque
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from palmlab.core.arrays import Array, Counts
from palmlab.core.clock import Clock
from palmlab.core.errors import DeviceError, DeviceTimeout, InputError
from palmlab.core.plan import PAPER_FRAME_SHAPE
from palmlab.devices import Camera, Exposure
from palmlab_drivers.settings import DriverSettings, Host, Index, Pixels, Seconds, Timeout, setting

T = TypeVar("T")
POLL_S = 0.15  # The longest that a driver blocks before it looks for a cancel.
_RETRY_S = 0.003
_REMEMBERED_FRAMES = 4  # Twice what a Sensicam board holds.
_COMPARED_ROWS = 64
_NOISY_PIXELS = 32  # So many unclipped pixels never repeat by chance.


class CameraSettings(DriverSettings):
    """What an entry of the group `palmlab.cameras` subclasses. `CameraDriver` obeys these settings."""

    crop: tuple[Pixels, Pixels] = setting(PAPER_FRAME_SHAPE, "The most rows and columns to keep.")
    crop_origin: tuple[Index, Index] = setting((0, 0), "The first row and column to keep.")
    readout_s: Seconds = setting(0.075, "From the end of an exposure to its frame.")
    timeout_s: Timeout = setting(4.0, "How long past its time a frame may arrive.")
    discard_frames: int = setting(0, "Frames to drop after a change of exposure.", ge=0, le=10)

    @abstractmethod
    def open(self, host: Host) -> Camera:
        """Open the camera, or raise `DeviceError`."""

    def frame_shape(self, sensor_shape: tuple[int, int]) -> tuple[int, int]:
        """Return the rows and columns to expect, for an estimate of disk space."""
        return self.crop


class CameraDriver(Camera):
    """A subclass calls `_set_frame_shape` as it opens, and supplies the three abstract steps and `close`."""

    def __init__(self, clock: Clock, settings: CameraSettings) -> None:
        self.readout_s = settings.readout_s
        self.discard_frames = settings.discard_frames
        self._clock = clock
        self._common = settings
        self._asked_s: float | None = None
        self._exposure_s = 0.0
        self._running: Exposure | None = None
        self._checksums: deque[int] = deque(maxlen=_REMEMBERED_FRAMES)

    @abstractmethod
    def _set_exposure(self, exposure_s: float) -> float:
        """Stop whatever runs, and return the exposure as the camera rounded it."""

    @abstractmethod
    def _trigger(self) -> None:
        """Drop every earlier frame and start one exposure."""

    @abstractmethod
    def _poll(self) -> Array | None:
        """The frame, in memory of its own, or None if it has not come within about `POLL_S`."""

    def _set_frame_shape(self, rows: int, columns: int) -> None:
        top, left = self._common.crop_origin
        if not (0 <= top < rows and 0 <= left < columns):
            raise InputError(
                f"The crop starts at row {top}, column {left}, outside the camera's frame of "
                f"{columns}x{rows} pixels.",
                "Correct it in the rig file.",
            )
        most_rows, most_columns = self._common.crop
        self.shape = (min(rows - top, most_rows), min(columns - left, most_columns))
        self._frame_shape = (rows, columns)
        self._window = np.s_[top : top + self.shape[0], left : left + self.shape[1]]

    def prepare(self, exposure_s: float, cancel: threading.Event | None = None) -> None:
        if exposure_s == self._asked_s:
            return
        self.check_exposures([exposure_s])
        self._asked_s = self._running = None
        self._exposure_s = self._set_exposure(exposure_s)
        for _ in range(self.discard_frames):
            self._start()
            self.read_frame(cancel)
        self._asked_s = exposure_s

    def start_exposure(self, exposure_s: float) -> Exposure:
        self.prepare(exposure_s)
        return self._start()

    def _start(self) -> Exposure:
        self._running = None
        self._trigger()
        self._running = Exposure(self._exposure_s, self._clock.now_s())
        return self._running

    def wait_for_exposure(self, exposure: Exposure, cancel: threading.Event | None = None) -> None:
        self._clock.wait_until(exposure.started_s + exposure.exposure_s, cancel)

    def read_frame(self, cancel: threading.Event | None = None) -> Counts:
        exposure, self._running = self._running, None
        if exposure is None:
            raise DeviceError("The camera was read with no exposure started.", "Start one first.")
        frame = self._await(self._poll, exposure, cancel)
        if frame.shape != self._frame_shape or not np.can_cast(frame.dtype, np.uint16):
            raise DeviceError(
                f"The camera sent a {frame.dtype} frame of {frame.shape}, not counts of {self._frame_shape}.",
                "Set it to monochrome, close other camera programs, and reconnect the rig.",
            )
        counts = np.ascontiguousarray(frame[self._window], np.uint16)
        self._refuse_repeat(counts)
        return counts

    def _await(self, poll: Callable[[], T | None], exposure: Exposure, cancel: threading.Event | None) -> T:
        next_poll_s = exposure.started_s + exposure.exposure_s
        # From now, if the caller was held up for so long that the time has passed.
        deadline_s = max(next_poll_s, self._clock.now_s()) + self.readout_s + self._common.timeout_s
        while True:
            self._clock.wait_until(next_poll_s, cancel)
            if (found := poll()) is not None:
                return found
            next_poll_s = self._clock.now_s() + _RETRY_S
            if next_poll_s > deadline_s:
                raise DeviceTimeout(
                    f"The camera sent no frame within {self._common.timeout_s:g} s of its time.",
                    "Check its power and cable, then retry.",
                )

    def _refuse_repeat(self, counts: Counts) -> None:
        if self.noiseless:
            return
        rows = counts[:: max(len(counts) // _COMPARED_ROWS, 1)]
        checksum = zlib.crc32(rows.tobytes())
        if (
            checksum in self._checksums
            and np.count_nonzero((rows > 0) & (rows < self.full_scale_counts)) >= _NOISY_PIXELS
        ):
            raise DeviceError(
                "The camera sent an earlier frame again, so it was refused.",
                "Retry; if it recurs, check the camera's cable and reconnect the rig.",
            )
        self._checksums.append(checksum)
