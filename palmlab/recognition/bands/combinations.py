"""Combinations of bands, numbered in the order of `itertools.combinations`.

The wavelengths ascend, so of two tied combinations the one with the lower number wins.
"""

from math import comb

import numpy as np

from palmlab.core.arrays import Integers


def members(numbers: Integers, bands: int, size: int) -> Integers:
    """The ascending bands, (combination, size), of the combinations with these numbers.

    >>> members(np.array([0, 1, 5]), bands=4, size=2).tolist()
    [[0, 1], [0, 2], [2, 3]]
    """
    # Counted from the last combination and the last band, this is the combinatorial number system.
    from_end = comb(bands, size) - 1 - np.asarray(numbers, np.int64)
    chosen = np.empty((len(from_end), size), np.intp)
    for place in range(size):
        steps = np.array([comb(band, size - place) for band in range(bands - place)])
        band = np.searchsorted(steps, from_end, side="right") - 1
        from_end -= steps[band]
        chosen[:, place] = bands - 1 - band
    return chosen
