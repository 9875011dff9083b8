"""How much evidence makes a match, at a stated false-match rate.

Alignment finds some likeness in any two palms, so strangers show evidence too: about 5, give or take 1, on
every real set, sharp or blurred. Its tail is bounded by a normal distribution's with a margin.
`benchmarks/false_matches.py` counts the false matches.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median, pstdev
from typing import Self

from palmlab.core.errors import InputError

LEAST_MEASURED_RATE = 1e-6  # For one comparison. Smaller rates are extrapolated.

_MARGIN = 1.3  # In spreads. A hard probe gets several tries at each sample.
_LEAST_MEAN, _LEAST_SPREAD = 4.5, 1.0  # A study's few pairs may look tidier than its strangers will be.
_LEAST_PAIRS = 80
_WRONG_LABEL_SPREADS = 4.5
_SPREADS_A_MEDIAN_DEVIATION = 1.4826


def check_rate(false_match_rate: float) -> None:
    """Raise `InputError` unless the rate lies between 0 and 1."""
    if not 0 < false_match_rate < 1:
        raise InputError(
            f"A false-match rate lies between 0 and 1, and cannot be {false_match_rate:g}. "
            "For 1 in 1,000, write 0.001."
        )


@dataclass(frozen=True)
class Strangers:
    """The evidence that palms of different people show. The defaults are the highest of four public sets."""

    mean: float = 5.3
    spread: float = 1.2
    palms: int = 0  # Of the study, on which it was measured.

    @classmethod
    def measured(cls, evidence: Sequence[float], palms: int) -> Self:
        """Return the figures of these pairs of a study's palms, or the defaults if they are too few.

        Pairs that stand far above the rest are taken for one palm under two names, and are left out.
        """
        if len(evidence) < _LEAST_PAIRS:
            return cls()
        middle = median(evidence)
        spread = _SPREADS_A_MEDIAN_DEVIATION * median(abs(one - middle) for one in evidence)
        kept = [one for one in evidence if one < middle + _WRONG_LABEL_SPREADS * max(spread, cls.spread)]
        return cls(max(fmean(kept), _LEAST_MEAN), max(pstdev(kept), _LEAST_SPREAD), palms)

    def least_evidence(self, false_match_rate: float, comparisons: int) -> float:
        """Return the evidence that a stranger reaches, in any of `comparisons`, at most at this rate.

        >>> round(Strangers().least_evidence(1e-3, comparisons=3), 1)
        11.7
        """
        nepers = math.log(max(comparisons, 1)) - math.log(false_match_rate)
        return self.mean + self.spread * (_MARGIN + math.sqrt(2 * nepers))
