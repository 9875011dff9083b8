"""Tells living skin from a dry copy by its spectrum.

The water in skin absorbs near 970 nm; dry copies of a hand do not. The dip is measured in log
reflectance, where brightness is an offset, against a baseline that has melanin's shape. So neither the
lamps nor the skin's tone move it. docs/fakes.md says what this does and does not stop.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from palmlab.core.arrays import Floats, Mask

LivenessVerdict = Literal["live", "spoof", "not_checked"]


@dataclass(frozen=True)
class Liveness:
    """Whether a spectrum is living skin, with the reason in words."""

    verdict: LivenessVerdict
    reason: str


class _BandRange(NamedTuple):
    first_nm: float
    last_nm: float
    best_nm: float

    def holds(self, wavelengths_nm: Floats) -> Mask:
        return (wavelengths_nm >= self.first_nm - _SLACK_NM) & (wavelengths_nm <= self.last_nm + _SLACK_NM)

    def __str__(self) -> str:
        return f"{self.first_nm:g}-{self.last_nm:g} nm"


_SLACK_NM = 4.0
# The dip and its shoulders. A shoulder below 800 nm costs dark skin much of its margin, and one past
# 1040 nm needs a far longer exposure.
_WINDOWS = (_BandRange(800, 910, 880), _BandRange(960, 990, 970), _BandRange(1030, 1100, 1040))
LIVENESS_BANDS_NM = tuple(float(window.best_nm) for window in _WINDOWS)

_MELANIN_POWER = -3.33  # Jacques's formula for melanosomes.
# ln(R / R970), the median of 50 forearms (NIST: Cooksey, Allen and Tsai 2017).
_TYPICAL_SKIN = {
    800: 0.218, 850: 0.194, 880: 0.163, 910: 0.120, 950: 0.042, 960: 0.010, 970: 0.0, 980: -0.001,
    990: 0.007, 1000: 0.022, 1030: 0.074, 1060: 0.129, 1080: 0.148, 1100: 0.137,
}  # fmt: skip
# As shares of the typical dip: measured skin has 0.54 to 1.42, measured dry materials at most 0.04.
_LEAST_DIP, _MOST_DIP = 0.3, 3.0
# A tenth of the darkest measured skin. Under it, a small error in the dark reference can make a dip.
_LEAST_REFLECTANCE = 0.04


def check_liveness(
    wavelengths_nm: Sequence[float] | Floats, reflectance: Sequence[float] | Floats
) -> Liveness:
    """Judge the mean reflectance spectrum of an ROI. Raw counts will not do. Bands may be in any order.

    >>> check_liveness([880, 970, 1040], [0.59, 0.50, 0.54]).verdict
    'live'
    >>> check_liveness([880, 970, 1040], [0.80, 0.79, 0.79]).verdict
    'spoof'
    >>> check_liveness([700, 960], [0.61, 0.50]).verdict
    'not_checked'
    """
    nm, values = np.asarray(wavelengths_nm, np.float64), np.asarray(reflectance, np.float64)
    usable = np.isfinite(values) & (values > 0) & np.any([window.holds(nm) for window in _WINDOWS], axis=0)
    nm, values = nm[usable], values[usable]
    if missing := [window for window in _WINDOWS if not window.holds(nm).any()]:
        return Liveness(
            "not_checked",
            f"There is no usable band in {' or '.join(map(str, missing))}. To check for fakes, "
            f"capture {' and '.join(f'{window.best_nm:g}' for window in missing)} nm too.",
        )
    dip = water_dip(nm, values)
    finding = f"The water dip near 970 nm is {max(dip, 0):.0%} of typical skin's"
    if not _LEAST_DIP <= dip <= _MOST_DIP:
        return Liveness("spoof", f"{finding}; a living hand's is {_LEAST_DIP:.0%} to {_MOST_DIP:.0%}.")
    if values.mean() < _LEAST_REFLECTANCE:
        return Liveness("not_checked", "The infrared bands are too dark to judge. Check the lamps.")
    return Liveness("live", f"{finding}.")


def water_dip(wavelengths_nm: Floats, reflectance: Floats) -> float:
    """The depth of the dip, as a share of what typical skin shows in the same bands."""
    groups = [window.holds(wavelengths_nm) for window in _WINDOWS]
    at_left, at_dip, at_right = ((wavelengths_nm[group] ** _MELANIN_POWER).mean() for group in groups)

    def depth(log_reflectance: Floats) -> float:
        left, dip, right = (log_reflectance[group].mean() for group in groups)
        return float(right + (left - right) * (at_dip - at_right) / (at_left - at_right) - dip)

    typical = np.interp(wavelengths_nm, list(_TYPICAL_SKIN), list(_TYPICAL_SKIN.values()))
    return depth(np.log(reflectance)) / depth(typical)


def liveness_bands_nm(have_nm: Iterable[float], available_nm: Iterable[float]) -> tuple[float, ...]:
    """The fewest bands to add to `have_nm` for the check; none if the rig cannot complete it.

    >>> liveness_bands_nm([700, 960], range(420, 1101, 10))
    (880.0, 1040.0)
    """
    have, available = np.fromiter(have_nm, np.float64), np.fromiter(available_nm, np.float64)
    extra = []
    for window in _WINDOWS:
        if not window.holds(have).any():
            choices = available[window.holds(available)]
            if not len(choices):
                return ()
            extra.append(float(choices[np.argmin(np.abs(choices - window.best_nm))]))
    return tuple(extra)
