"""Choosing among combinations: on everybody, on some people for others, and on resampled people.

People are dealt into groups, and errors are counted as (fold, group, combination). Any weighting of the
groups can then be ranked over every combination, with no shortlist that has seen the held-out people.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from palmlab.core.arrays import Counts, Floats, Integers, Mask
from palmlab.core.monitor import Monitor
from palmlab.recognition.bands.combinations import members
from palmlab.recognition.bands.result import HELD_OUT_PARTS, MAX_GROUPS, RESAMPLES

LEADERS = 11

_COMBINATIONS_AT_ONCE = 4096


def deal_people(person: Integers) -> Integers:
    """Each sample's group. Both hands of a person stay together, and the deal is the same every time."""
    people, index = np.unique(person, return_inverse=True)
    group: Integers = np.random.default_rng(0).permutation(len(people))[index] % MAX_GROUPS
    return group


@dataclass(frozen=True, eq=False)
class Tally:
    """The errors (fold, group, combination) of one Cu and size, out of `probes` (fold, group).

    Its methods count combinations by their place in `errors`, and the first of tied ones wins.
    """

    errors: Counts
    probes: Integers
    bands: int
    size: int
    numbers: Integers | None = None  # Which combination is in each place, if not all are, or not in order.

    def among(self, numbers: Integers) -> Self:
        """Return the tally of only these combinations, in this order."""
        return replace(self, errors=self.errors[:, :, numbers], numbers=numbers)

    def members(self, places: Integers) -> Integers:
        """Return the bands, (combination, size), of the combinations in these places."""
        return members(places if self.numbers is None else self.numbers[places], self.bands, self.size)

    def rank1(self, places: Integers) -> Floats:
        """Return the accuracy of the combinations in these places, as the mean of the folds."""
        totals = self.probes.sum(axis=1, keepdims=True)
        wrong = self.errors[:, :, places].sum(axis=1, dtype=np.int64)
        accuracy: Floats = ((totals - wrong) / totals).mean(axis=0)
        return accuracy

    def costs(self) -> Integers:
        """For each combination, a whole number in proportion to its mean rate of errors."""
        costs = np.zeros(self.errors.shape[2], np.int64)
        for weight, errors in zip(_fold_weights(self.probes.sum(axis=1)), self.errors, strict=True):
            costs += weight * errors.sum(axis=0, dtype=np.int64)
        return costs

    def ranking(self) -> tuple[Integers, Integers]:
        """The places of the leading combinations, best first, and of all that tie with the best."""
        costs = self.costs()
        last = min(LEADERS, len(costs)) - 1
        close = np.flatnonzero(costs <= np.partition(costs, last)[last])
        leaders = close[np.argsort(costs[close], kind="stable")[:LEADERS]]
        return leaders, np.flatnonzero(costs == costs[leaders[0]])

    def held_out(self, monitor: Monitor) -> tuple[Integers, Floats]:
        """The combination chosen without each part of the people, and what each group's errors with it
        take off the rank-1 accuracy. Needs two groups."""
        groups = np.arange(self.probes.shape[1])
        part = groups % HELD_OUT_PARTS
        chosen, _ = self._winners(part != np.unique(part)[:, None], monitor)
        wrong = self.errors[:, groups, chosen[part]]
        return chosen, (wrong / self.probes.sum(axis=1, keepdims=True)).mean(axis=0)

    def band_wins(self, monitor: Monitor) -> Floats:
        """The share of bootstrap resamples that each band wins. Tied combinations share a win equally."""
        groups = self.probes.shape[1]
        draws = np.random.default_rng(0).multinomial(groups, np.full(groups, 1 / groups), RESAMPLES)
        _, shares = self._winners(draws, monitor)
        wins: Floats = shares.mean(axis=0)
        return wins

    def _winners(self, weights: Integers | Mask, monitor: Monitor) -> tuple[Integers, Floats]:
        """For each row of group weights: the first winner, and each band's share of all the winners."""
        # Whole numbers, far below 2**53, so that ties are exact.
        factors = np.array(
            [np.outer(_fold_weights(self.probes @ row), row).ravel() for row in weights], np.float64
        )
        least, first = np.full(len(weights), np.inf), np.zeros(len(weights), np.intp)
        wins = np.zeros((len(weights), self.bands))
        for start in range(0, self.errors.shape[2], _COMBINATIONS_AT_ONCE):
            monitor.check()
            errors = self.errors[:, :, start : start + _COMBINATIONS_AT_ONCE]
            costs = factors @ errors.astype(np.float64).reshape(factors.shape[1], -1)
            lowest = costs.min(axis=1)
            better = lowest < least
            least[better], wins[better] = lowest[better], 0
            first[better] = start + costs[better].argmin(axis=1)
            if (level := lowest == least).any():
                tied = costs[level] == least[level, None]
                columns = np.flatnonzero(tied.any(axis=0))
                holds = np.zeros((len(columns), self.bands))
                np.put_along_axis(holds, self.members(start + columns), 1, axis=1)
                wins[level] += tied[:, columns] @ holds
        return first, wins * self.size / wins.sum(axis=1, keepdims=True)


def _fold_weights(probes: Integers) -> Integers:
    """Whole numbers in proportion to 1 / probes, which rank by the mean of the folds without rounding."""
    probes = np.maximum(probes, 1).astype(np.int64)
    weights: Integers = probes.prod() // probes
    return weights
