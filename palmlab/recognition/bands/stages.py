"""The band study by the orientation code, which is too slow to score every combination as it identifies.

The search runs on its first stage. The leaders are then scored in full.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from palmlab.core.arrays import Integers
from palmlab.recognition.bands.candidates import Candidates
from palmlab.recognition.bands.experiment import Enrolled, Experiment
from palmlab.recognition.bands.recommendation import Contender
from palmlab.recognition.bands.result import ACCURACY_DIGITS, Combination
from palmlab.recognition.evaluation import ReadViews, held_views, searched_table
from palmlab.recognition.matchers.orientation import code
from palmlab.recognition.matchers.orientation.camera import Views
from palmlab.recognition.metrics import Scores
from palmlab.recognition.protocol import Fold

_SEARCHES_IN_FULL = 30_000  # Probes times bands. The winners are scored whatever they take.
_SURE_LEAD = 0.06  # As a share of bits: four times the widest lead that a real probe was seen to lose.
_ALL_ALIGNED_UP_TO = 200  # Probes in a fold.
_PROBES_AT_ONCE = 1024


@dataclass(frozen=True, eq=False)
class FullScores:
    """Scores combinations as `evaluate` does. `views(bands, samples)` may stand in for whole bands."""

    experiment: Experiment
    candidates: Candidates
    enrolled: Enrolled
    largest: int
    views: Callable[[Integers, Integers], Views] | None
    _known: dict[tuple[int, ...], float] = field(default_factory=dict)

    def rank1(self, choice: Combination) -> float:
        """Return a combination's accuracy by the whole matcher."""
        chosen, experiment = self.candidates.indices(choice), self.experiment
        if (key := tuple(chosen.tolist())) in self._known:
            return self._known[key]
        stage, samples, rates = f"Scoring {choice.title} in full", experiment.samples, []
        for number, fold in enumerate(experiment.folds):
            experiment.monitor.report(stage, 0, 1)
            probes = self._in_doubt(key, number) if len(fold.probes) > _ALL_ALIGNED_UP_TO else fold.probes
            wrong = 0
            if len(probes):
                table = searched_table(
                    self._views(chosen), samples, Fold(fold.gallery, probes), experiment.monitor, stage
                )
                wrong = int(
                    (Scores.of(table, samples.palm[probes], samples.palm[fold.gallery]).rank > 1).sum()
                )
            rates.append((len(fold.probes) - wrong) / len(fold.probes))
        return self._known.setdefault(key, float(np.mean(rates)))

    def _views(self, bands: Integers) -> ReadViews:
        if self.views:
            return partial(self.views, bands)
        return held_views(lambda band: self.experiment.band_rois(int(bands[band])), len(bands))

    def _in_doubt(self, bands: tuple[int, ...], number: int) -> Integers:
        """A fold's probes, but for those whose own palm the whole first stage puts too far ahead to lose."""
        fold, palm, found = self.experiment.folds[number], self.experiment.samples.palm, []
        for start in range(0, len(fold.probes), _PROBES_AT_ONCE):
            self.experiment.monitor.check()
            probes = fold.probes[start : start + _PROBES_AT_ONCE]
            each = (self.enrolled[band][number].templates for band in bands)
            table = np.mean([code.distances(one[probes], one, fold.gallery) for one in each], axis=0)
            own = palm[probes, None] == palm[fold.gallery]
            lead = table.min(axis=1, where=~own, initial=1) - table.min(axis=1, where=own, initial=1)
            found.append(probes[lead < _SURE_LEAD])
        return np.concatenate(found)

    def settled(self, contender: Contender) -> Contender:
        """Return the contender with the best in full of as many leaders as time allows, and at least one."""
        best, bands = contender.best, self.largest * (self.largest + 1) // 2
        first = self.candidates.combination(best.cu, self.candidates.indices(best), best.rank1)
        leaders = [first, *best.runners_up]
        winner, rank1 = first, self.rank1(first)
        for other in leaders[1 : _SEARCHES_IN_FULL // (bands * contender.probes)]:
            if rank1 < 1 and round(self.rank1(other) - rank1, ACCURACY_DIGITS) > 0:
                winner, rank1 = other, self.rank1(other)
        best = replace(best, bands_nm=winner.bands_nm, parts=winner.parts, price=winner.price, rank1=rank1)
        best = replace(
            best,
            first_stage_rank1=winner.rank1,
            runners_up=tuple(one for one in leaders if one is not winner),
        )
        if winner is first:
            return replace(contender, best=best)
        return replace(
            contender, best=replace(best, tied=1), tied=np.array([self.candidates.indices(winner)])
        )
