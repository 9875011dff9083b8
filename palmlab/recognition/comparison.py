"""Whether two matchers differ on the same probes. People are the units, as a person's errors go together."""

from dataclasses import dataclass

import numpy as np

from palmlab.core.arrays import Floats
from palmlab.recognition.accuracy import CONFIDENCE, Accuracy, Interval

_MOST_EXACT_PEOPLE = 14
_FLIPS = 2**_MOST_EXACT_PEOPLE
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Comparison:
    """Differences are the first matcher's figure less the second's, with intervals from paired draws.

    `p_value` is the two-sided chance of as large a difference in rank-1 if the matchers were alike.
    """

    rank1_difference: float
    rank1_interval: Interval
    p_value: float
    eer_difference: float
    eer_interval: Interval
    people_better: int  # Those whom the first matcher gets wrong less often.
    people_worse: int

    @classmethod
    def of(cls, first: Accuracy, second: Accuracy) -> "Comparison":
        """Compare two accuracies from the same samples and folds."""
        gains = second.losses - first.losses
        gains = gains[np.abs(gains) > _ROUNDING]
        rank1, eer = first.rank1 - second.rank1, first.eer - second.eer
        return cls(
            rank1,
            _interval(rank1, first.drawn_rank1 - second.drawn_rank1),
            sign_flip_test(gains),
            eer,
            _interval(eer, first.drawn_eer - second.drawn_eer),
            int((gains > 0).sum()),
            int((gains < 0).sum()),
        )

    def finding(self, first: str, second: str) -> str:
        """Return the outcome in a sentence, for matchers with these names."""
        test = f"p = {self.p_value:.2g} in a paired test over people"
        if self.p_value > 1 - CONFIDENCE:
            return f"These people cannot tell the rank-1 of {first} from that of {second} ({test})."
        better, worse = (first, second) if self.rank1_difference > 0 else (second, first)
        return (
            f"{better} identifies {100 * abs(self.rank1_difference):.2f} points more than {worse} ({test})."
        )


def sign_flip_test(differences: Floats) -> float:
    """Return the two-sided p of a paired permutation test: exact for a few pairs, and sampled for more.

    >>> sign_flip_test(np.array([1.0, 2.0, 3.0]))
    0.25
    """
    count = len(differences)
    if count <= _MOST_EXACT_PEOPLE:
        flips = np.arange(2**count)[:, None] >> np.arange(count) & 1
    else:
        flips = np.random.default_rng(0).integers(0, 2, (_FLIPS, count), np.int8)
        flips[0] = 0  # What was observed is one of the arrangements, so p is never 0.
    sums = [(1 - 2 * part) @ differences for part in np.array_split(flips, 16)]
    return float(np.mean(np.abs(np.concatenate(sums)) >= abs(differences.sum()) - _ROUNDING))


def _interval(measured: float, drawn: Floats) -> Interval:
    low, high = np.quantile(drawn, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2]).tolist()
    return min(low, measured), max(high, measured)
