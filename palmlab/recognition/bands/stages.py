"""The band study by the orientation code, which is too slow to score every combination as it identifies.

The search runs on its first stage. The leaders are then scored in full.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from palmlab.core.arrays import Integers
from palmlab.core.monitor import Monitor
from palmlab.recognition.bands.candidates import Candidates
from palmlab.recognition.bands.experiment import Experiment
from palmlab.recognition.bands.recommendation import Contender
from palmlab.recognition.bands.result import Combination
from palmlab.recognition.evaluation import evaluate
from palmlab.recognition.matchers.orientation.camera import Views

_SEARCHES_IN_FULL = 60_000  # Probes times bands. The winners are scored whatever they take.
_DIGITS = 12  # Equal accuracies may differ past these, by the order of adding.


@dataclass(frozen=True, eq=False)
class FullScores:
    """Scores combinations as `evaluate` does. `views(bands, samples)` may stand in for whole bands."""

    experiment: Experiment
    candidates: Candidates
    largest: int
    views: Callable[[Integers, Integers], Views] | None
    _known: dict[tuple[int, ...], float] = field(default_factory=dict)

    def rank1(self, choice: Combination) -> float:
        """Return a combination's accuracy by the whole matcher."""
        chosen, experiment = self.candidates.indices(choice), self.experiment
        if (key := tuple(chosen.tolist())) not in self._known:
            stage, monitor = f"Scoring {choice.title} in full", experiment.monitor
            self._known[key] = evaluate(
                lambda band: experiment.band_rois(key[band]),
                len(key),
                experiment.samples,
                experiment.matcher,
                Monitor(lambda _, done, total: monitor.report(stage, done, total), monitor.cancel),
                views=self.views and partial(self.views, chosen),
            ).overall.rank1
        return self._known[key]

    def settled(self, contender: Contender) -> Contender:
        """Return the contender with the best in full of as many leaders as time allows, and at least one."""
        best, bands = contender.best, self.largest * (self.largest + 1) // 2
        first = self.candidates.combination(best.cu, self.candidates.indices(best), best.rank1)
        leaders = [first, *best.runners_up]
        winner, rank1 = first, self.rank1(first)
        for other in leaders[1 : _SEARCHES_IN_FULL // (bands * contender.probes)]:
            if rank1 < 1 and round(self.rank1(other) - rank1, _DIGITS) > 0:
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
