"""Normalised sum fusion and the nearest neighbour: the paper's equations 5-7, for any matcher."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from palmlab.core.arrays import Array, Floats, Integers
from palmlab.core.monitor import Monitor
from palmlab.recognition.matcher import Matcher, Model
from palmlab.recognition.protocol import Fold

_PAIRS_AT_ONCE = 2**21
_ROIS_AT_ONCE = 256


@dataclass(frozen=True)
class Scale:
    """Equation 6. The default leaves distances as they are."""

    mean: float = 0.0
    deviation: float = 1.0

    @classmethod
    def of(cls, gallery_rows: Iterable[Floats]) -> Self:
        """From the gallery's distances to itself, in consecutive blocks of rows."""
        rows, total, squares, origin = 0, 0.0, 0.0, 0.0
        for block in gallery_rows:
            if block.shape[1] < 3:
                return cls()
            if rows == 0:
                origin = float(block[0, 1])  # Sums about a typical distance do not cancel.
            offsets = np.subtract(block, origin, dtype=np.float64)
            np.fill_diagonal(offsets[:, rows:], 0)
            total += float(offsets.sum())
            squares += float(np.vdot(offsets, offsets))
            rows += len(block)
        pairs = rows * (rows - 1)
        variance = squares / pairs - (total / pairs) ** 2
        return cls(origin + total / pairs, variance**0.5) if variance > 0 else cls()

    def normalise(self, distances: Floats) -> Floats:
        """Overwrites `distances`."""
        distances -= self.mean
        distances /= self.deviation
        return distances


def gallery_scale(model: Model, templates: Array, monitor: Monitor) -> Scale:
    count = len(templates)
    return Scale.of(model.distances(templates[rows], templates) for rows in _blocks(count, count, monitor))


def band_table(matcher: Matcher, rois: Floats, fold: Fold, monitor: Monitor | None = None) -> Floats:
    """One band's normalised float32 (probe, gallery) distances. `rois` holds every sample's."""
    table = np.empty((len(fold.probes), len(fold.gallery)), np.float32)
    for rows, block in _band_rows(matcher, rois, fold, monitor or Monitor()):
        table[rows] = block
    return table


def fused_table(
    matcher: Matcher,
    band_rois: Callable[[int], Floats],
    bands: int,
    fold: Fold,
    monitor: Monitor,
    stage: str = "Matching",
) -> Floats:
    """Equation 5: the sum of the bands' tables, with one band in memory at a time."""
    table = np.zeros((len(fold.probes), len(fold.gallery)), np.float32)
    for band in range(bands):
        monitor.report(stage, band * len(table), bands * len(table))
        for rows, block in _band_rows(matcher, band_rois(band), fold, monitor):
            table[rows] += block
            monitor.report(stage, band * len(table) + rows.stop, bands * len(table))
    return table


def nearest(table: Floats) -> Integers:
    """Equation 7: each probe's nearest gallery sample. A tie goes to the first.

    >>> nearest(np.array([[3.0, 1.0, 1.0]]))
    array([1])
    """
    winners: Integers = table.argmin(axis=1)
    return winners


def _band_rows(
    matcher: Matcher, rois: Floats, fold: Fold, monitor: Monitor
) -> Iterator[tuple[slice, Floats]]:
    model = matcher.fit(rois[fold.gallery])
    gallery = _encode(model, rois, fold.gallery)

    scale = gallery_scale(model, gallery, monitor)
    for rows in _blocks(len(fold.probes), len(gallery), monitor):
        yield rows, scale.normalise(model.distances(_encode(model, rois, fold.probes[rows]), gallery))


def _blocks(rows: int, columns: int, monitor: Monitor) -> Iterator[slice]:
    step = max(_PAIRS_AT_ONCE // columns, 1)
    for start in range(0, rows, step):
        monitor.check()
        yield slice(start, min(start + step, rows))


def _encode(model: Model, rois: Floats, chosen: Integers) -> Array:
    starts = range(0, len(chosen), _ROIS_AT_ONCE)
    return np.concatenate([model.encode(rois[chosen[start : start + _ROIS_AT_ONCE]]) for start in starts])
