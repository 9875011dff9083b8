"""The longest exposure at which neither the white target nor skin saturates."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from palmlab.core.errors import CalibrationError
from palmlab.core.plan import Frame
from palmlab.devices import Camera

# Skin reflects up to about 0.7. The rest is for its sheen, and for a hand nearer the lamps than the target.
_BRIGHTEST_SKIN = 0.9
_FILL = 0.85
_TOLERANCE = 0.05
_MAX_TRIES = 12


@dataclass(frozen=True)
class ExposureSearch:
    """Finds a band's exposure, of at most `longest_s`."""

    camera: Camera
    white_reflectance: float
    longest_s: float

    @property
    def aim_counts(self) -> float:
        """What the brightest part of the target should read."""
        return _FILL * self.camera.full_scale_counts * min(self.white_reflectance / _BRIGHTEST_SKIN, 1.0)

    def find(self, take: Callable[[float], Frame], guess_s: float) -> Frame:
        """The frame of the white target at the best exposure, as the camera rounded it."""
        shortest_s = self.camera.exposure_range_s[0]
        longest_s = max(min(self.longest_s, self.camera.exposure_range_s[1]), shortest_s)
        tried: set[float] = set()
        best: Frame | None = None
        for _ in range(_MAX_TRIES):
            asked_s = min(max(guess_s, shortest_s), longest_s)
            frame = take(asked_s)
            peak = peak_counts(frame)
            fill, repeated = peak / self.aim_counts, frame.exposure_s in tried
            tried.add(frame.exposure_s)
            if fill <= 1 + _TOLERANCE:
                best = frame if best is None or frame.exposure_s > best.exposure_s else best
                if fill >= 1 - _TOLERANCE or repeated or asked_s == longest_s:
                    break
                guess_s = frame.exposure_s / max(fill, 0.01)
            elif repeated and best:
                break
            elif peak >= 0.99 * self.camera.full_scale_counts:
                guess_s = asked_s / 4
            else:
                # From what was asked, so that the guess falls until the camera rounds it down.
                guess_s = min(asked_s, frame.exposure_s) / fill
        if best is None:
            raise CalibrationError(
                f"At {frame.wavelength_nm:g} nm the picture is too bright even at "
                f"{frame.exposure_s * 1e3:g} ms.",
                "Close the lens's aperture or lower the gain.",
            )
        return best


def peak_counts(frame: Frame) -> float:
    """The brightest part of a frame, without its hot pixels."""
    return float(np.percentile(cv2.medianBlur(frame.counts, 3)[::4, ::4], 99.9))
