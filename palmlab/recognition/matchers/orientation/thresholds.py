"""The distance at which orientation codes match, for a stated false-match rate.

Strangers' distances are hardly moved by the device or the band, but they fall and spread out as images
blur or share a pattern. On real palms at any blur, their lower tail is fixed by their median alone. The
line below lies on the safe side of that tail, and falls in step with the logarithm of the rate, where the
measured tail flattens like a normal distribution's. `benchmarks/accuracy.py` counts its false matches.
"""

import math

from palmlab.core.errors import InputError

LEAST_MEASURED_RATE = 1e-5  # For one comparison. Smaller rates are extrapolated.

_SHARP_MEDIAN = 0.410
_MEDIAN_WITH_NO_SPREAD = 0.436
_TAIL = 0.5
_TAIL_A_DECADE = 0.33


def check_rate(false_match_rate: float) -> None:
    """Raise `InputError` unless the rate lies between 0 and 1."""
    if not 0 < false_match_rate < 1:
        raise InputError(
            f"A false-match rate lies between 0 and 1, and cannot be {false_match_rate:g}. "
            "For 1 in 1,000, write 0.001."
        )


def threshold(stranger_median: float, false_match_rate: float, comparisons: int) -> float:
    """Return the distance within which any of `comparisons` matches a stranger at `false_match_rate`.

    A mean over bands has no heavier a tail than one band has, however they are correlated.

    >>> round(threshold(0.41, 1e-5, comparisons=1), 3)
    0.354
    """
    median = min(stranger_median, _SHARP_MEDIAN)
    decades = math.log10(comparisons) - math.log10(false_match_rate)
    return median - (_MEDIAN_WITH_NO_SPREAD - median) * (_TAIL + _TAIL_A_DECADE * decades)
