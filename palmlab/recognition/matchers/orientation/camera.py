"""What a camera adds to every image that it takes: learning it from the enrolled palms, and taking it out."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from palmlab.core.arrays import Array, Floats, Integers
from palmlab.recognition.matchers.orientation.layout import ROI_PX

LEAST_PALMS = 4  # The mean of fewer is mostly the palms themselves.

_CORNERS = np.array([0, 1, 1j, 1 + 1j]) * (ROI_PX - 1)
_WIDEST_PX = 3 * ROI_PX  # Of the part of the sensor that is learnt, in an ROI's pixels.
_OCTAVES_PX = (1.5, 5.0)  # Pattern and skin have other shares of fine detail than of coarse.
_LEAST_SHARE = 0.03  # Of the variance. Less does no harm, and palms have as much in common.
_GREATEST_LOG_GAIN = 0.5
_OFFSET = 0.05  # Of the mean. It keeps the logarithm from stretching dark noise, and flattens a gain as much.


@dataclass(frozen=True, eq=False)
class Views:
    """Samples' (sample, band, 128, 128) ROIs, and where each lay on the sensor.

    `places` is complex (sample, band, 2), as an `Extraction` has it for each sample.
    """

    rois: Floats
    places: Array

    @classmethod
    def cropped(cls, rois: Floats) -> Self:
        """Return the views of ROIs that came ready cut, which are taken to lie at one place."""
        return cls(np.asarray(rois, np.float32), np.broadcast_to([0j, 1], (*rois.shape[:2], 2)))

    def pick(self, samples: Integers | slice) -> Self:
        """Return some of the samples."""
        return type(self)(self.rois[samples], self.places[samples])

    def in_bands(self, bands: Integers) -> Self:
        """Return some of the bands."""
        return type(self)(self.rois[:, bands], self.places[:, bands])


def log_light(roi: Floats) -> Floats:
    """Return the logarithm of an ROI, in which a gain is an offset. What is not finite becomes NaN."""
    level = float(cv2.norm(roi, cv2.NORM_L1)) / roi.size
    if not np.isfinite(level):
        roi = np.where(np.isfinite(roi), roi, np.nan)
        level = float(np.nansum(np.abs(roi))) / roi.size
    return np.log(np.maximum(roi, 0) + np.float32(_OFFSET * level + 1e-30))


def blurred(image: Floats, sigma_px: float) -> Floats:
    """Return the image under a Gaussian blur."""
    width = 2 * round(2.5 * sigma_px + 0.01) + 1
    return np.asarray(cv2.GaussianBlur(image, (width, width), sigma_px, borderType=cv2.BORDER_REFLECT))


def sampled(image: Floats, origin: complex, step: complex, shape: tuple[int, ...]) -> Floats:
    """Return the image's values at origin + step * (x + iy) for each pixel of `shape`; 0 outside it."""
    if origin == 0 and step == 1 and shape == image.shape:
        return image
    matrix = np.array([[step.real, -step.imag, origin.real], [step.imag, step.real, origin.imag]])
    return np.asarray(
        cv2.warpAffine(image, matrix, shape[::-1], flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    )


@dataclass(frozen=True, eq=False)
class Pattern:
    """The logarithm of one band's gain, over the part of the sensor from `origin` in pixels of `step`."""

    log_gain: Floats
    origin: complex
    step: complex

    @classmethod
    def learn(cls, rois: Floats, places: Array, palm: Integers) -> Self | None:
        """Return what (sample, 128, 128) ROIs of different palms share on the sensor, or None if nothing."""
        palms = np.unique(palm)
        if len(palms) < LEAST_PALMS:
            return None
        origin, step, shape = _canvas(places)
        sums, squares = np.zeros((2, len(_OCTAVES_PX), *shape), np.float32)
        seen, seen_squares = np.zeros((2, *shape), np.float32)
        for one in palms:  # A palm's samples agree among themselves, so each palm counts once.
            mine = np.flatnonzero(palm == one)
            layers = np.zeros((len(_OCTAVES_PX) + 1, *shape), np.float32)
            for roi, (start, pixel) in zip(rois[mine], places[mine].tolist(), strict=True):
                for layer, image in zip(layers, _octaves(roi), strict=True):
                    layer += sampled(image, (origin - start) / pixel, step / pixel, shape) / len(mine)
            sums += layers[1:]
            squares += layers[1:] ** 2
            seen += layers[0]
            seen_squares += layers[0] ** 2
        pairs = max(float((seen**2 - seen_squares).sum()), 1.0)
        shared = (sums**2 - squares).sum(axis=(1, 2)) / pairs
        shares = np.minimum(shared / (squares.sum(axis=(1, 2)) / max(seen_squares.sum(), 1) + 1e-20), 0.99)
        if shares[0] < _LEAST_SHARE:
            return None
        # The mean, shrunk by as much as the palms are likely to have added to it.
        parts = [
            total / (seen + 1 / share - 1) for total, share in zip(sums, shares, strict=True) if share > 0
        ]
        return cls(np.clip(np.sum(parts, axis=0), -_GREATEST_LOG_GAIN, _GREATEST_LOG_GAIN), origin, step)

    def removed(self, roi: Floats, place: Array) -> Floats:
        """Return an ROI without the pattern."""
        start, pixel = place.tolist()
        log_gain = sampled(self.log_gain, (start - self.origin) / self.step, pixel / self.step, roi.shape)
        return np.asarray(roi * np.exp(-log_gain * (1 + _OFFSET)))


def _canvas(places: Array) -> tuple[complex, complex, tuple[int, int]]:
    """The origin, step and shape of an image that covers the ROIs, with the pixels of a typical one."""
    start, step = places[np.argsort(np.abs(places[:, 1]), kind="stable")[len(places) // 2]].tolist()
    corners = (places[:, :1] + places[:, 1:] * _CORNERS - start) / step
    spare = (_WIDEST_PX - ROI_PX) // 2
    xy = np.clip(np.round([corners.real.ravel(), corners.imag.ravel()]), -spare, ROI_PX + spare)
    (left, top), (right, bottom) = xy.min(axis=1), xy.max(axis=1)
    return start + step * complex(left, top), step, (int(bottom - top) + 1, int(right - left) + 1)


def _octaves(roi: Floats) -> list[Floats]:
    """Ones, and then the ROI's detail from the finest."""
    light, layers = log_light(roi), [np.ones_like(roi)]
    for sigma_px in _OCTAVES_PX:
        smooth = blurred(light, sigma_px)
        layers.append(np.asarray(cv2.patchNaNs(light - smooth, 0)))
        light = smooth
    return layers
