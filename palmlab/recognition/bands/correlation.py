"""The paper's figure 4: how alike the bands' pictures are."""

import math
from collections.abc import Callable

import numpy as np

from palmlab.core.arrays import Floats, Integers
from palmlab.core.monitor import Monitor
from palmlab.recognition.bands.result import CORRELATED_CUBES
from palmlab.recognition.bands.scratch import ROI_BYTES
from palmlab.recognition.threads import in_threads

_ROIS_AT_ONCE = 2048
_BLANK_CONTRAST = 1e-4  # What rounding leaves of a blank ROI when its mean is taken off.


def correlation_map(
    cube_rois: Callable[[Integers], Floats], cubes: int, bands: int, monitor: Monitor
) -> Floats:
    """Pearson's correlation between two bands' ROI pixels, averaged over evenly spread cubes.

    A blank ROI has no correlation and is left out; two bands that are never both seen get 0.
    """

    def correlate(indices: Integers) -> Floats:
        monitor.check()
        cubes = cube_rois(indices).reshape(len(indices), bands, -1)
        products, centred = np.empty((len(cubes), bands, bands)), np.empty(cubes.shape[1:], np.float32)
        weights = np.full(cubes.shape[2], 1 / cubes.shape[2], np.float32)
        for cube, product in zip(cubes, products, strict=True):
            means = cube @ weights
            np.subtract(cube, means[:, None], out=centred)
            product[:] = centred @ centred.T
            blank = np.diagonal(product) <= len(weights) * (_BLANK_CONTRAST * means) ** 2
            product[blank] = product[:, blank] = 0
        return products

    total, seen = np.zeros((bands, bands)), np.zeros((bands, bands))
    chosen = np.linspace(0, cubes - 1, min(cubes, CORRELATED_CUBES)).round().astype(np.intp)
    parts = np.array_split(chosen, min(math.ceil(len(chosen) * bands / _ROIS_AT_ONCE), len(chosen)))
    for done, products in enumerate(in_threads(correlate, parts, 2 * _ROIS_AT_ONCE * ROI_BYTES), 1):
        lengths = np.sqrt(np.diagonal(products, axis1=1, axis2=2))
        scales = lengths[:, :, None] * lengths[:, None, :]
        total += np.divide(products, scales, out=np.zeros_like(products), where=scales > 0).sum(axis=0)
        seen += (scales > 0).sum(axis=0)
        monitor.report("Correlating bands", done, len(parts))
    correlation: Floats = np.clip(total / np.maximum(seen, 1), -1, 1)
    np.fill_diagonal(correlation, 1)
    return correlation
