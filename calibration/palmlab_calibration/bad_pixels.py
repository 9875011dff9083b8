"""Pixels that glow in the dark, or answer light unlike their neighbours."""

import cv2
import numpy as np

from palmlab.core.arrays import Floats, Integers
from palmlab.core.errors import CalibrationError
from palmlab.core.references import References

_HOT_FILL = 0.005  # Of full scale.
_MAX_RESPONSE_ERROR = 0.2
_NOISE_SIGMAS = 8
_SIGMA_PER_MEDIAN_ERROR = 1.4826
_MAX_BAD_SHARE = 0.02


def find_bad_pixels(longest_dark: Floats, response: Floats, full_scale_counts: int) -> Integers:
    """(row, column) pairs. `response` is white less dark, in a band with plenty of light."""
    glow, _ = _against_neighbours(longest_dark)
    error, expected = _against_neighbours(response)
    bad = glow > max(_HOT_FILL * full_scale_counts, _noise_limit(glow))
    bad |= error > np.maximum(_MAX_RESPONSE_ERROR * expected, _noise_limit(error))
    if bad.mean() > _MAX_BAD_SHARE:
        raise CalibrationError(
            f"{bad.mean():.1%} of the pixels look faulty, which is too many to patch.",
            "Let the camera cool, clean the white target, and calibrate again.",
        )
    return np.argwhere(bad).astype(np.int32)


def patched(image: Floats, bad_pixels: Integers) -> Floats:
    """A float32 copy, mended just as a corrected frame is."""
    zero, one = (np.broadcast_to(np.float32(level), (1, *image.shape)) for level in (0, 1))
    return References(zero, one, 1, bad_pixels).correct(image, 0)


def _against_neighbours(image: Floats) -> tuple[Floats, Floats]:
    image = image.astype(np.float32)
    around = np.asarray(cv2.medianBlur(image, 5), np.float32)
    return np.abs(image - around), around


def _noise_limit(errors: Floats) -> float:
    return _NOISE_SIGMAS * _SIGMA_PER_MEDIAN_ERROR * float(np.median(errors[::3, ::3]))
