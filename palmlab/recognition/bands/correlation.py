"""The paper's figure 4: how alike the bands' pictures are."""

from collections.abc import Callable

import numpy as np

from palmlab.core.arrays import Floats, Integers
from palmlab.core.errors import InputError
from palmlab.core.monitor import Monitor
from palmlab.recognition.bands.workers import in_threads

_ROIS_AT_ONCE = 256


def correlation_map(
    cube_rois: Callable[[Integers], Floats], cubes: int, bands: int, monitor: Monitor
) -> Floats:
    """Pearson's correlation between two bands' ROI pixels, averaged over all cubes.

    A blank ROI has no correlation and is left out; two bands that are never both seen get 0.
    """

    def correlate(indices: Integers) -> Floats:
        monitor.check()
        pixels = cube_rois(indices).reshape(len(indices), bands, -1)
        # Taking off one pixel first leaves a blank ROI at exactly zero.
        centred = np.subtract(pixels, pixels[:, :, :1], dtype=np.float32)
        centred -= centred.mean(axis=2, keepdims=True)
        return np.array([cube @ cube.T for cube in centred], np.float64)

    total, seen = np.zeros((bands, bands)), np.zeros((bands, bands))
    parts = np.array_split(np.arange(cubes), min(-(-cubes * bands // _ROIS_AT_ONCE), cubes))
    for indices, products in zip(parts, in_threads(correlate, parts), strict=True):
        if not np.isfinite(products).all():
            raise InputError("Some ROIs hold values that are not numbers. Import those cubes again.")
        lengths = np.sqrt(np.diagonal(products, axis1=1, axis2=2))
        scales = lengths[:, :, None] * lengths[:, None, :]
        total += np.divide(products, scales, out=np.zeros_like(products), where=scales > 0).sum(axis=0)
        seen += (scales > 0).sum(axis=0)
        monitor.report("Correlating bands", int(indices[-1]) + 1, cubes)
    correlation: Floats = np.clip(total / np.maximum(seen, 1), -1, 1)
    np.fill_diagonal(correlation, 1)
    return correlation
