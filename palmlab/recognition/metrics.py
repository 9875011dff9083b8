"""Ranks and error rates from a table of distances. A comparison matches at or below the threshold."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from palmlab.core.arrays import Array, Floats, Integers
from palmlab.recognition.threads import in_threads

_PAIRS_AT_ONCE = 2**18


@dataclass(frozen=True, eq=False)
class Scores:
    """Each probe's least distance to its own palm (probe,) and to every other (probe, palms - 1).

    `rank` is the place of its own palm, from 1; a tie goes to the earlier gallery sample. `of_pairs` gives
    a score for each sample instead, in (probe, sample) arrays that are padded with NaN.
    """

    genuine: Floats
    impostor: Floats
    rank: Integers

    @classmethod
    def of(cls, table: Floats, probe_palm: Integers, gallery_palm: Integers) -> Self:
        """Score a (probe, gallery) table. Every probe's palm must be in the gallery."""
        order = np.argsort(gallery_palm, kind="stable")
        palms, starts, counts = np.unique(gallery_palm[order], return_index=True, return_counts=True)
        # (sample, palm) columns; a palm with fewer samples repeats its last.
        columns = order[starts + np.minimum(np.arange(counts.max())[:, None], counts - 1)]
        own_palm = np.searchsorted(palms, probe_palm)
        genuine, rank = np.empty(len(table), table.dtype), np.empty(len(table), np.int64)
        impostor = np.empty((len(table), len(palms) - 1), table.dtype)
        step = max(_PAIRS_AT_ONCE // len(gallery_palm), 1)

        def score(part: slice) -> None:
            samples, own = np.take(table[part], columns, axis=1), own_palm[part]
            rows, least = np.arange(len(samples)), samples.min(axis=1)
            genuine[part] = least[rows, own]
            impostor[part] = least[np.arange(len(palms)) != own[:, None]].reshape(len(rows), -1)
            ahead, tied = impostor[part] < genuine[part, None], impostor[part] == genuine[part, None]
            rank[part] = 1 + np.count_nonzero(ahead, axis=1)
            for row in np.flatnonzero(tied.any(axis=1)):
                first = columns[samples[row].argmin(axis=0), np.arange(len(palms))]
                rank[part][row] += ((least[row] == least[row, own[row]]) & (first < first[own[row]])).sum()

        list(in_threads(score, [slice(start, start + step) for start in range(0, len(table), step)]))
        return cls(genuine, impostor, rank)

    @classmethod
    def of_pairs(cls, table: Floats, probes: Integers, palm: Integers) -> Self:
        """Score a (probe, sample) table of all against all, in which no sample meets itself.

        The table becomes the impostors' scores.
        """
        rows = np.arange(len(probes))
        table[rows, probes] = np.inf
        rank = cls.of(table, palm[probes], palm).rank
        table[rows, probes] = np.nan
        row, column = np.nonzero(palm[probes, None] == palm)
        place = np.arange(len(row)) - np.searchsorted(row, row)
        genuine = np.full((len(probes), place.max() + 1), np.nan, table.dtype)
        genuine[row, place], table[row, column] = table[row, column], np.nan
        return cls(genuine, table, rank)

    def select(self, probes: Array) -> Self:
        """Return the scores of the probes that a mask or indices choose."""
        return type(self)(self.genuine[probes], self.impostor[probes], self.rank[probes])


@dataclass(frozen=True, eq=False)
class ErrorCurve:
    """Both error rates as the threshold rises along the last axis, from (0, 1) to (1, 0)."""

    fmr: Floats
    fnmr: Floats

    @classmethod
    def of(cls, genuine: Floats, impostor: Floats) -> Self:
        """Return the curve of these genuine and impostor distances, leaving out NaN."""
        thresholds = corners(genuine[~np.isnan(genuine)])
        false, true = matches(impostor, thresholds), matches(genuine, thresholds)
        return cls(false / false[-1], 1 - true / true[-1])

    def eer(self) -> Floats:
        """Return the equal error rate: where the rates cross, interpolated.

        >>> float(ErrorCurve.of(np.array([1.0, 3.0]), np.array([2.0, 4.0, 5.0, 6.0])).eer())
        0.25
        """
        gap = self.fmr - self.fnmr
        after = np.argmax(gap >= 0, axis=-1)
        short, over = -_pick(gap, after - 1), _pick(gap, after)
        rate: Floats = (over * _pick(self.fmr, after - 1) + short * _pick(self.fmr, after)) / (short + over)
        return rate

    def fnmr_at(self, fmr: float) -> Floats:
        """The least false non-match rate of the thresholds that keep to `fmr`."""
        return _pick(self.fnmr, (self.fmr <= fmr).sum(axis=-1) - 1)


def corners(genuine: Floats) -> Floats:
    """The thresholds at which the error curve can turn: on and just below each genuine score."""
    return np.unique(np.concatenate([[-np.inf, np.inf], genuine, np.nextafter(genuine, -np.inf)])).astype(
        genuine.dtype
    )


def matches(scores: Floats, thresholds: Floats) -> Integers:
    """How many scores match at each of some `corners`. NaN never does."""
    within = scores[scores <= thresholds[-2]]  # Few strangers are this near, so there is little to sort.
    counts = np.searchsorted(np.sort(within), thresholds, side="right")
    counts[-1] = scores.size - np.count_nonzero(np.isnan(scores))
    return counts


def _pick(values: Floats, places: Array) -> Floats:
    return np.take_along_axis(values, np.asarray(places)[..., None], axis=-1)[..., 0]
