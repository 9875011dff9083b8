"""Accuracy from scores: each figure is the mean of the folds, with an interval from resampling people."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from palmlab.core.arrays import Floats, Integers
from palmlab.recognition.metrics import ErrorCurve, Scores, corners, matches

RANKS = (1, 5, 10, 20)
FALSE_MATCH_RATES = (1e-2, 1e-3, 1e-4, 1e-5, 1e-6)
CONFIDENCE = 0.95

_CMC_RANKS = max(RANKS)
_DET_RATES = np.logspace(-7, 0, 141)
_RESAMPLES = 1000
_RESAMPLED_THRESHOLDS = 250

Interval = tuple[float, float]


@dataclass(frozen=True, eq=False)
class Accuracy:
    """Rates as fractions. `fnmr` has a rate and interval for each false-match rate that can be measured."""

    probes: float
    rank1_interval: Interval
    eer: float
    eer_interval: Interval
    fnmr: dict[float, tuple[float, Interval]]
    cmc: Floats  # The share of probes found by rank 1, 2, ...
    det_fmr: Floats
    det_fnmr: Floats
    losses: Floats  # What each person's wrong probes take off the rank-1 accuracy.
    drawn_rank1: Floats  # For each draw of people.
    drawn_eer: Floats

    @property
    def rank1(self) -> float:
        return float(self.cmc[0])

    def summary(self) -> dict[str, Any]:
        """Return the figures, ready for JSON."""
        rates = dict.fromkeys(FALSE_MATCH_RATES, (None, None)) | self.fnmr
        return {
            "rank1": self.rank1,
            "rank1_interval": list(self.rank1_interval),
            "eer": self.eer,
            "eer_interval": list(self.eer_interval),
            "probes": int(self.probes) if self.probes.is_integer() else self.probes,
            "rank_n": {str(rank): float(self.cmc[rank - 1]) for rank in RANKS},
            "fnmr_at_fmr": [
                {"fmr": fmr, "fnmr": fnmr, "interval": interval and list(interval)}
                for fmr, (fnmr, interval) in rates.items()
            ],
        }


def draw_people(people: int) -> Integers:
    """Return how often each person is in each bootstrap draw. The draws are the same every time."""
    return np.random.default_rng(0).multinomial(people, [1 / people] * people, _RESAMPLES)


class FoldFigures:
    """One fold's curves, as measured and for each draw of people, who bring all their probes along."""

    def __init__(self, scores: Scores, person: Integers, draws: Integers) -> None:
        self.probes = len(person)
        self.cmc = (scores.rank[:, None] <= np.arange(1, _CMC_RANKS + 1)).mean(axis=0)
        self.curve = ErrorCurve.of(scores.genuine, scores.impostor)

        present = np.unique(person)
        weights = draws[:, present].astype(np.float64)
        weights[~weights.any(axis=1)] = 1  # A draw with nobody from this fold stands for the fold as it is.
        worst_first = np.sort(scores.genuine[~np.isnan(scores.genuine)])[::-1]
        spaced = [space(1, len(worst_first), _RESAMPLED_THRESHOLDS) for space in (np.geomspace, np.linspace)]
        places = np.concatenate(spaced).round().astype(int) - 1
        thresholds = corners(worst_first[places])
        probes_of = [np.flatnonzero(person == somebody) for somebody in present]
        accepted, false = (
            np.array([matches(kind[probes], thresholds) for probes in probes_of], np.float64)
            for kind in (scores.genuine, scores.impostor)
        )
        self.comparisons = int(false[:, -1].sum())
        accepted, false = weights @ accepted, weights @ false
        self.drawn_curves = ErrorCurve(false / false[:, -1:], 1 - accepted / accepted[:, -1:])
        self.misses = np.bincount(person, scores.rank > 1, draws.shape[1])  # For each person.
        self.drawn_misses = weights @ self.misses[present] / (weights @ np.bincount(person)[present])


def mean_accuracy(figures: Sequence[FoldFigures]) -> Accuracy:
    """Return the mean of some folds' figures."""
    probes = float(np.mean([fold.probes for fold in figures]))
    least_fmr = 1 / min(fold.comparisons for fold in figures)

    def fnmr(fmr: float) -> float:
        return float(np.mean([fold.curve.fnmr_at(fmr) for fold in figures]))

    def interval(error: float, drawn: Sequence[Floats]) -> Interval:
        """Resampling cannot make errors that were never seen, so the binomial bound for none is a floor."""
        tail = (1 - CONFIDENCE) / 2
        low, high = np.quantile(np.mean(drawn, axis=0), [tail, 1 - tail]).tolist()
        return min(low, error), max(high, error, 1 - tail ** (1 / probes))

    cmc = np.mean([fold.cmc for fold in figures], axis=0)
    fewest, most = interval(1 - float(cmc[0]), [fold.drawn_misses for fold in figures])
    eer = float(np.mean([fold.curve.eer() for fold in figures]))
    drawn_eers = [fold.drawn_curves.eer() for fold in figures]
    det_fmr = _DET_RATES[least_fmr <= _DET_RATES]
    return Accuracy(
        probes=probes,
        rank1_interval=(min(1 - most, float(cmc[0])), max(1 - fewest, float(cmc[0]))),
        eer=eer,
        eer_interval=interval(eer, drawn_eers),
        fnmr={
            fmr: (fnmr(fmr), interval(fnmr(fmr), [fold.drawn_curves.fnmr_at(fmr) for fold in figures]))
            for fmr in FALSE_MATCH_RATES
            if fmr >= least_fmr
        },
        cmc=cmc,
        det_fmr=det_fmr,
        det_fnmr=np.array([fnmr(fmr) for fmr in det_fmr]),
        losses=np.mean([fold.misses / fold.probes for fold in figures], axis=0),
        drawn_rank1=1 - np.mean([fold.drawn_misses for fold in figures], axis=0),
        drawn_eer=np.mean(drawn_eers, axis=0),
    )
