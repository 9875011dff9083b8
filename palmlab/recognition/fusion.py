"""Normalised sum fusion of the bands' distances: the paper's equations 5 and 6, for any matcher."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from palmlab.core.arrays import Array, Floats, Integers
from palmlab.core.monitor import Monitor
from palmlab.recognition.matcher import Matcher, Model
from palmlab.recognition.protocol import Fold

_PAIRS_AT_ONCE = 2**21
_ROIS_AT_ONCE = 256


@dataclass(frozen=True)
class Scale:
    """The mean and deviation that normalise a band's distances. The default leaves them as they are."""

    mean: float = 0.0
    deviation: float = 1.0

    def normalise(self, distances: Floats) -> Floats:
        """Normalise `distances` in place, and return them."""
        distances -= self.mean
        distances /= self.deviation
        return distances


def gallery_scale(model: Model, templates: Array, monitor: Monitor) -> Scale:
    """Return the scale of the distances between a gallery's distinct templates."""
    count, total, squares, origin = len(templates), 0.0, 0.0, 0.0
    if count < 3:
        return Scale()
    for rows in _blocks(count, count, monitor):
        block = model.distances(templates[rows], templates)
        if rows.start == 0:
            origin = float(block[0, 1])  # Sums about a typical distance do not cancel.
        offsets = np.subtract(block, origin, dtype=np.float64)
        np.fill_diagonal(offsets[:, rows.start :], 0)
        total += float(offsets.sum())
        squares += float(np.vdot(offsets, offsets))
    pairs = count * (count - 1)
    variance = squares / pairs - (total / pairs) ** 2
    return Scale(origin + total / pairs, variance**0.5) if variance > 0 else Scale()


def fused_table(
    matcher: Matcher,
    band_rois: Callable[[int], Floats],
    bands: int,
    fold: Fold,
    monitor: Monitor,
    stage: str = "Matching",
) -> Floats:
    """Return the sum of the bands' normalised float32 (probe, gallery) distances.

    `band_rois(band)` gives every sample's ROI; one band is in memory at a time.
    """
    table = np.zeros((len(fold.probes), len(fold.gallery)), np.float32)
    for band in range(bands):
        monitor.report(stage, band * len(table), bands * len(table))
        rois = band_rois(band)
        model = matcher.fit(rois[fold.gallery])
        gallery = _encode(model, rois, fold.gallery)
        scale = gallery_scale(model, gallery, monitor)
        for rows in _blocks(*table.shape, monitor):
            table[rows] += scale.normalise(model.distances(_encode(model, rois, fold.probes[rows]), gallery))
            monitor.report(stage, band * len(table) + rows.stop, bands * len(table))
        del rois, gallery  # Before the next band is read.
    return table


def _blocks(rows: int, columns: int, monitor: Monitor) -> Iterator[slice]:
    step = max(_PAIRS_AT_ONCE // columns, 1)
    for start in range(0, rows, step):
        monitor.check()
        yield slice(start, min(start + step, rows))


def _encode(model: Model, rois: Floats, chosen: Integers) -> Array:
    starts = range(0, len(chosen), _ROIS_AT_ONCE)
    return np.concatenate([model.encode(rois[chosen[start : start + _ROIS_AT_ONCE]]) for start in starts])
