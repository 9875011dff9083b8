"""What a band study chooses among: a cube's own bands, or light sources."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import comb

import numpy as np

from palmlab.core.arrays import Floats, Integers
from palmlab.core.errors import InputError
from palmlab.recognition.bands.combinations import members
from palmlab.recognition.bands.result import Combination
from palmlab.recognition.bands.sources import Source

_PRICE_DIGITS = 6  # Sums of prices that are equal on paper may differ past these.


@dataclass(frozen=True, eq=False)
class Candidates:
    """Ascending wavelengths, with the source at each if they stand for sources."""

    nm: Floats
    sources: Sequence[Source] = ()
    named: bool = False  # Whether the sources are parts, which are known by name and not by wavelength.

    def __len__(self) -> int:
        return len(self.nm)

    @property
    def parts(self) -> tuple[str, ...]:
        """Every part's name; none if they are not parts."""
        return tuple(source.name for source in self.sources if self.named)

    @cached_property
    def prices(self) -> Floats | None:
        """Every part's price, or None if they have none."""
        known = [source.price for source in self.sources if source.price is not None]
        return np.array(known) if known else None

    def most_within(self, budget: float | None) -> int:
        """Return how many can be had at once. Raise `InputError` if not even one can."""
        if budget is None or self.prices is None:
            return len(self)
        if not (most := int((_total(np.cumsum(np.sort(self.prices))[:, None]) <= budget).sum())):
            raise InputError(f"The cheapest part costs {self.prices.min():g}.", "Raise the budget.")
        return most

    def cheapest_first(self, size: int, budget: float | None) -> Integers:
        """Return the numbers of the combinations of `size` that the budget allows."""
        totals = self.totals(members(np.arange(comb(len(self), size)), len(self), size))
        order = np.argsort(totals, kind="stable")
        return order if budget is None else order[totals[order] <= budget]

    def totals(self, chosen: Integers) -> Floats:
        """Return the price of each row of candidates."""
        assert self.prices is not None
        return _total(self.prices[chosen])

    def combination(self, cu: float | None, chosen: Integers, rank1: float) -> Combination:
        """Describe the candidates with these indices."""
        return Combination(
            cu,
            tuple(self.nm[chosen].tolist()),
            rank1,
            parts=tuple(self.sources[index].name for index in chosen if self.named),
            price=None if self.prices is None else float(self.totals(chosen)),
        )

    def indices(self, choice: Combination) -> Integers:
        """Return which candidates a combination holds."""
        if self.named:
            return np.array([self.parts.index(name) for name in choice.parts])
        return np.searchsorted(self.nm, choice.bands_nm)


def _total(prices: Floats) -> Floats:
    return np.asarray(prices.sum(axis=-1).round(_PRICE_DIGITS))
