"""Telling apart the combinations that accuracy cannot, by their margin."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from palmlab.core.arrays import Floats, Integers, Mask
from palmlab.recognition.bands.candidates import Candidates
from palmlab.recognition.bands.experiment import Enrolled, Experiment, hardest_mean
from palmlab.recognition.bands.recommendation import Contender
from palmlab.recognition.bands.result import ACCURACY_DIGITS, CEILING, Combination, Margin
from palmlab.recognition.bands.selection import Tally
from palmlab.recognition.bands.stages import FullScores

MARGIN_CANDIDATES = 12


@dataclass(frozen=True, eq=False)
class Ties:
    """Measures margins at one Cu. `band_margins` are the single bands'; `full` is for a staged matcher."""

    experiment: Experiment
    enrolled: Enrolled
    candidates: Candidates
    cu: float | None
    band_margins: Floats
    full: FullScores | None
    _known: dict[tuple[int, ...], float] = field(default_factory=dict)

    def promise(self, chosen: Integers) -> Floats:
        """Return a guess at each row's margin: fusing bands averages their leads, and steadies them."""
        return np.asarray(self.band_margins[chosen].mean(axis=-1))

    def shortlist(self, contender: Contender) -> list[Combination]:
        """Return a winner, or at the ceiling the most promising of the combinations that tie with it."""
        order = np.argsort(-self.promise(contender.tied), kind="stable")[:MARGIN_CANDIDATES]
        chosen = contender.tied[order] if contender.best.rank1 >= CEILING else contender.tied[:1]
        rank1 = contender.best.first_stage_rank1 or contender.best.rank1
        return [self.candidates.combination(self.cu, row, rank1) for row in chosen]

    def widest_first(self, contender: Contender) -> list[Margin]:
        """Return the shortlist with its margins. The winner stands alone if the widest is worse in full."""
        widest, *others = sorted(self.measured(self.shortlist(contender)), key=lambda found: -found.margin)
        if self.full:
            widest = replace(widest, rank1=self.full.rank1(widest))
            if round(widest.rank1 - contender.best.rank1, ACCURACY_DIGITS) < 0:
                return self.measured(
                    [self.candidates.combination(self.cu, contender.tied[0], contender.best.rank1)]
                )
        return [widest, *others]

    def measured(self, choices: Sequence[Combination]) -> list[Margin]:
        """Return the choices with their margins. All that are new take one pass over the distances."""
        keys = [tuple(self.candidates.indices(choice).tolist()) for choice in choices]
        self._known.update({(band,): margin for band, margin in enumerate(self.band_margins.tolist())})
        if new := sorted(set(keys) - set(self._known)):
            leads = self.experiment.fused_leads(self.enrolled, new)
            self._known.update(zip(new, hardest_mean(leads).tolist(), strict=True))
        return [Margin(**vars(one), margin=self._known[key]) for one, key in zip(choices, keys, strict=True)]


def good_buys(tallies: Sequence[Tally], ties: Ties) -> list[Combination]:
    """Return, cheapest first, each set that is more accurate than all cheaper ones.

    At the ceiling these are followed by sets that are as accurate, and promise a wider margin.
    """
    found = []
    for tally in tallies:
        chosen = tally.members(places := np.arange(tally.errors.shape[2]))
        rank1, promise = tally.rank1(places).round(ACCURACY_DIGITS), ties.promise(chosen)
        # The tally runs from the cheapest. Promise counts only among the most accurate of each size.
        promise[rank1 < max(rank1.max(), CEILING)] = -np.inf
        for place in np.flatnonzero(_rises(rank1) | _rises(promise)):
            found.append(ties.candidates.combination(ties.cu, chosen[place], float(rank1[place])))
    return sorted(found, key=lambda choice: (choice.price, -choice.rank1))


def frontier(buys: Sequence[Margin]) -> list[Margin]:
    """Keep the sets that no other beats for the same money or less."""

    def merit(one: Margin) -> tuple[float, float]:
        return one.rank1, one.margin if one.rank1 >= CEILING else 0

    kept: list[Margin] = []
    for one in sorted(buys, key=lambda one: (one.price, -merit(one)[0], -merit(one)[1])):
        if not kept or merit(one) > merit(kept[-1]):
            kept.append(one)
    return kept


def _rises(values: Floats) -> Mask:
    """Which values exceed all before them."""
    return np.asarray(values > np.maximum.accumulate(np.concatenate([[-np.inf], values[:-1]])))
