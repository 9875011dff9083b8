"""The few moves that every calibration measurement is made of."""

from dataclasses import dataclass

import cv2
import numpy as np

from palmlab.acquisition.preview import preview_frame
from palmlab.core.arrays import Array, Floats
from palmlab.core.monitor import Monitor
from palmlab.core.plan import Frame, Step
from palmlab.devices import Devices

BIN_PX = 16


@dataclass(frozen=True)
class Bench:
    """The devices, with the settling time to allow them."""

    devices: Devices
    monitor: Monitor
    settling_s: float

    def frame(self, wavelength_nm: float, exposure_s: float) -> Frame:
        """Take one frame, once the filter has settled."""
        return preview_frame(
            Step(wavelength_nm, exposure_s), self.devices, self.settling_s, self.monitor.cancel
        )

    def level(self, wavelength_nm: float, exposure_s: float) -> float:
        """Take one frame, and return its mean counts."""
        return mean_counts(self.frame(wavelength_nm, exposure_s))

    def average(self, wavelength_nm: float, exposure_s: float, frames: int) -> tuple[Floats, float]:
        """The mean image, and the noise of a pixel in one frame."""
        first, second = (self.frame(wavelength_nm, exposure_s).counts for _ in range(2))
        total = first.astype(np.float32)
        noise_counts = float((total[::2, ::2] - second[::2, ::2]).std()) / 2**0.5
        total += second
        for _ in range(frames - 2):
            total += self.frame(wavelength_nm, exposure_s).counts
        total /= frames
        return total, noise_counts

    def wait(self, duration_s: float) -> None:
        """Wait on the rig's clock, or raise `Cancelled`."""
        clock = self.devices.clock
        clock.wait_until(clock.now_s() + duration_s, self.monitor.cancel)

    def offered_exposure_s(self, exposure_s: float) -> float:
        """Return the nearest exposure within the camera's range."""
        shortest_s, longest_s = self.devices.camera.exposure_range_s
        return min(max(exposure_s, shortest_s), longest_s)


def mean_counts(frame: Frame) -> float:
    """Return the mean of a frame's pixels."""
    return float(cv2.mean(frame.counts)[0])


def bin_px(shape: tuple[int, ...]) -> int:
    """Return the side of the coarse references' blocks, for frames of this shape."""
    return min(BIN_PX, *shape)


def block_means(image: Array) -> Floats:
    """Pixels past the last whole block are left out."""
    side = bin_px(image.shape)
    rows, columns = image.shape[0] // side, image.shape[1] // side
    whole = image[: rows * side, : columns * side].astype(np.float32, copy=False)
    return np.asarray(cv2.resize(whole, (columns, rows), interpolation=cv2.INTER_AREA), np.float32)
