"""A sample's skin at an even contrast, which is what the careful comparison weighs."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from palmlab.core.arrays import Array, Floats, Mask
from palmlab.recognition.kernel_cache import kernel, subroutine
from palmlab.recognition.lanes import LANES, aligned, load, multiply_add, repeat, store
from palmlab.recognition.matchers.orientation.camera import log_light
from palmlab.recognition.matchers.orientation.layout import ROI_PX

FULL = 127  # A texture's greatest value.
SIDES_PX = (ROI_PX // 2, ROI_PX)  # Of the coarse scale, and of the fine.
STARTS = (0, SIDES_PX[0] ** 2)  # Where each lies among a band's pixels.
SHADING_PX = ROI_PX // 4

_LEAST_CONTRAST = np.float32(2e-5)  # Below any sensor's noise, and above the rounding of float32.
_REACH = 3
_STRIDE = ROI_PX + 2 * LANES
_SMOOTHING, _DETAIL = (
    np.array(
        [np.pad(cv2.getGaussianKernel(5, coarse_px).ravel(), 1), cv2.getGaussianKernel(7, 1).ravel()], "f4"
    )
    for coarse_px in (0.8, 0.9)
)
_NEARBY = np.array([0, 0.2, 0.2, 0.2, 0.2, 0.2, 0], np.float32)


@dataclass(frozen=True, eq=False)
class Texture:
    """A sample's finest detail, at half and at full size. A band that shows no skin is zero."""

    pixels: Array  # int8 (band, pixel): each scale's rows in turn.
    shading: Floats  # (band, pixel): the logarithm of the ROI, reduced to `SHADING_PX`.
    places: Array  # As in `Views`.
    usable: Mask

    @classmethod
    def of(cls, rois: Floats, places: Array, usable: Mask) -> Self:
        """Return the texture of (band, 128, 128) ROIs. Near a pixel that is not finite, it is zero."""
        pixels = np.zeros((len(rois), STARTS[1] + ROI_PX**2), np.int8)
        shading = np.zeros((len(rois), SHADING_PX**2), np.float32)
        (scratch,) = aligned(np.float32, (3, ROI_PX * _STRIDE))
        for band in np.flatnonzero(usable):
            _texture_into(log_light(rois[band]).ravel(), pixels[band], shading[band], scratch)
        return cls(pixels, shading, places, usable)


@subroutine
def _blur(image: Floats, side: int, taps: Floats, padded: Floats, out: Floats) -> None:
    """Filter down and then across, with the image mirrored at its edges. `out` may be the image."""
    for y in range(side):
        start = y * _STRIDE + LANES
        for x in range(0, side, LANES):
            mean = repeat(np.float32(0))
            for tap in range(2 * _REACH + 1):
                row = y + tap - _REACH
                row = min(max(row, -1 - row), 2 * side - 1 - row)
                mean = multiply_add(repeat(taps[tap]), load(image, row * side + x), mean)
            store(padded, start + x, mean)
        for step in range(_REACH):
            padded[start - 1 - step] = padded[start + step]
            padded[start + side + step] = padded[start + side - 1 - step]
    for y in range(side):
        for x in range(0, side, LANES):
            mean, start = repeat(np.float32(0)), y * _STRIDE + LANES + x - _REACH
            for tap in range(2 * _REACH + 1):
                mean = multiply_add(repeat(taps[tap]), load(padded, start + tap), mean)
            store(out, y * side + x, mean)


@subroutine
def _halve(image: Floats, side: int, half: Floats) -> None:
    for y in range(side // 2):
        upper, lower, out = image[2 * y * side :], image[(2 * y + 1) * side :], half[y * (side // 2) :]
        for x in range(side // 2):
            out[x] = np.float32(0.25) * (upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1])


@kernel
def _texture_into(light: Floats, pixels: Array, shading: Floats, scratch: Floats) -> None:
    """Keep the finest detail that smoothing leaves, as strong in a faint wrinkle as in a deep crease."""
    detail, nearby, padded = scratch[0], scratch[1], scratch[2]
    for scale in range(1, -1, -1):
        side, out = SIDES_PX[scale], pixels[STARTS[scale] :]
        _blur(light, side, _SMOOTHING[scale], padded, detail)
        if scale:
            _halve(detail, side, light)
            _halve(light, side // 2, shading)
        for _ in range(2):
            _blur(detail, side, _DETAIL[scale], padded, nearby)
            for x in range(side * side):
                detail[x] -= nearby[x]
        for x in range(side * side):
            detail[x] = detail[x] if detail[x] == detail[x] else np.float32(0)
            nearby[x] = abs(detail[x])
        _blur(nearby, side, _NEARBY, padded, nearby)
        for x in range(side * side):
            even = min(max(detail[x] / (nearby[x] + _LEAST_CONTRAST), np.float32(-1)), np.float32(1))
            out[x] = np.int32(np.rint(even * np.float32(FULL)))
