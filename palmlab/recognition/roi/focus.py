"""Blur, measured as the width of the strongest edges, which skin tone and exposure do not change."""

import math

import cv2
import numpy as np

from palmlab.core.arrays import Floats
from palmlab.recognition.roi.placement import Box
from palmlab.recognition.roi.resample import noise_level

ABOUT_GAPS = Box(width=1.4, top=-0.5, height=0.6)
_FINE_PX, _COARSE_PX = 0.8, 2.0
_SOBEL_VARIANCE_PX2 = 0.4


def edge_blur_px(image: Floats) -> float | None:
    """The sigma of a Gaussian that would blur a step as much. None if no edge stands out from the noise.

    Smoothing by s leaves an edge of blur b a slope that goes as 1 / sqrt(b² + s²), so two of them give b.
    """
    if min(image.shape) < 8:
        return None
    fine, coarse = (_slope(image, sigma_px) for sigma_px in (_FINE_PX, _COARSE_PX))
    strongest = coarse >= 0.8 * np.percentile(coarse[::2, ::2], 99)
    edges = strongest & (coarse >= 0.95 * cv2.dilate(coarse, np.ones((3, 3), np.uint8)))
    if not edges.any() or np.median(coarse[edges]) <= 0.3 * noise_level(image):
        return None
    ratio = max(float(np.median(fine[edges] / coarse[edges])) ** 2, 1.01)
    variance = (_COARSE_PX**2 - ratio * _FINE_PX**2) / (ratio - 1) - _SOBEL_VARIANCE_PX2
    return math.sqrt(max(variance, 0.01))


def _slope(image: Floats, sigma_px: float) -> Floats:
    smooth = cv2.GaussianBlur(image, (0, 0), sigma_px)
    return np.asarray(cv2.magnitude(*(cv2.Sobel(smooth, -1, dx, 1 - dx, scale=1 / 8) for dx in (0, 1))))
