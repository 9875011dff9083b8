"""Is this spectrum living skin?

The water in skin absorbs near 970 nm; dry copies of a hand do not. The dip is measured in log
reflectance, where brightness is an offset, against a baseline that has melanin's shape. So neither the
lamps nor the skin's tone move it. docs/fakes.md says what this does and does not stop.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from palmlab.core.arrays import Floats, Mask

Verdict = Literal["live", "spoof", "not_checked"]


@dataclass(frozen=True)
class Liveness:
    verdict: Verdict
    reason: str


class _Window(NamedTuple):
    first_nm: float
    last_nm: float
    best_nm: float

    def holds(self, wavelengths_nm: Floats) -> Mask:
        return (wavelengths_nm >= self.first_nm - _SLACK_NM) & (wavelengths_nm <= self.last_nm + _SLACK_NM)

    def __str__(self) -> str:
        return f"{self.first_nm:g}-{self.last_nm:g} nm"


_SLACK_NM = 4.0
# The dip and its shoulders. Below 800 nm the darkest measured skin loses half its margin, and past
# 1040 nm a longer exposure buys little.
_WATER_WINDOWS = (_Window(800, 910, 880), _Window(960, 990, 970), _Window(1030, 1100, 1040))
LIVENESS_BANDS_NM = tuple(float(window.best_nm) for window in _WATER_WINDOWS)

_MELANIN_POWER = -3.33  # Jacques's formula for melanosomes.
# ln(R / R970), the median of 50 forearms (NIST: Cooksey, Allen and Tsai 2017).
_TYPICAL_SKIN = {
    800: 0.218, 850: 0.194, 880: 0.163, 910: 0.120, 950: 0.042, 960: 0.010, 970: 0.0, 980: -0.001,
    990: 0.007, 1000: 0.022, 1030: 0.074, 1060: 0.129, 1080: 0.148, 1100: 0.137,
}  # fmt: skip
# As shares of the typical dip: measured skin has 0.6 to 1.4, measured dry materials at most 0.02.
_LEAST_DIP = 0.33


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
    lit = np.isfinite(values) & (values > 0)
    nm, log_reflectance = nm[lit], np.log(values[lit])
    if missing := [str(window) for window in _WATER_WINDOWS if not window.holds(nm).any()]:
        return Liveness(
            "not_checked",
            f"There is no usable band in {' or '.join(missing)}. "
            f"To check for fakes, capture {', '.join(f'{band:g}' for band in LIVENESS_BANDS_NM)} nm too.",
        )
    dip = water_dip(nm, log_reflectance)
    if dip < _LEAST_DIP:
        return Liveness(
            "spoof",
            f"Too dry for skin: the water dip near 970 nm is {max(dip, 0):.0%} of typical skin's, "
            f"and at least {_LEAST_DIP:.0%} is needed.",
        )
    return Liveness("live", f"The water dip near 970 nm is {dip:.0%} of typical skin's.")


def water_dip(wavelengths_nm: Floats, log_reflectance: Floats) -> float:
    """The depth of the dip, as a share of what typical skin shows in the same bands."""
    typical = np.interp(wavelengths_nm, list(_TYPICAL_SKIN), list(_TYPICAL_SKIN.values()))
    depth, typical_depth = (
        _depth_under_melanin(wavelengths_nm, spectrum, _WATER_WINDOWS)
        for spectrum in (log_reflectance, typical)
    )
    return depth / typical_depth


def _depth_under_melanin(
    wavelengths_nm: Floats, log_reflectance: Floats, windows: Sequence[_Window]
) -> float:
    """How far the middle window lies under the curve of melanin's shape through the outer two."""
    groups = [window.holds(wavelengths_nm) for window in windows]
    left, middle, right = (log_reflectance[group].mean() for group in groups)
    at_left, at_middle, at_right = ((wavelengths_nm[group] ** _MELANIN_POWER).mean() for group in groups)
    return float(right + (left - right) * (at_middle - at_right) / (at_left - at_right) - middle)


def liveness_bands_nm(have_nm: Iterable[float], available_nm: Iterable[float]) -> tuple[float, ...]:
    """The fewest bands to add to `have_nm` for the check; none if the rig cannot complete it.

    >>> liveness_bands_nm([700, 960], range(420, 1101, 10))
    (880.0, 1040.0)
    """
    have, available = np.fromiter(have_nm, np.float64), np.fromiter(available_nm, np.float64)
    extra = []
    for window in _WATER_WINDOWS:
        if not window.holds(have).any():
            choices = available[window.holds(available)]
            if not len(choices):
                return ()
            extra.append(float(choices[np.argmin(np.abs(choices - window.best_nm))]))
    return tuple(extra)


def presentation_error_rates(
    of_attacks: Sequence[Liveness], of_real_hands: Sequence[Liveness]
) -> tuple[float, float]:
    """APCER and BPCER: the shares of attacks that were not refused, and of real hands that were.

    "Not checked" refuses nobody, so it counts against the check when it meets an attack.
    """
    apcer = np.mean([result.verdict != "spoof" for result in of_attacks])
    bpcer = np.mean([result.verdict == "spoof" for result in of_real_hands])
    return float(apcer), float(bpcer)
