"""Holds a palm that matches to the spectrum that it had when it was enrolled.

One person's skin varies far less than people do, so a few bands can tell here what they cannot tell alone.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from palmlab.core.arrays import Floats
from palmlab.core.bands import find_band
from palmlab.recognition.liveness import Liveness, check_liveness, missing_bands
from palmlab.recognition.living_skin import DARK_SHARE, widened
from palmlab.recognition.skin_model import MELANIN_POWER
from palmlab.recognition.water import LEAST_DIP, WATER_BANDS, in_water_bands, water_dip

_NEAR_AND_FAR, _LEAST_KEPT = (0.15, 0.42), (0.4, 0.9)  # Distances, and shares of the enrolled palm's dip.
_ENOUGH_BANDS = 20  # From here on, the shape of the spectrum is the better test.
# Standard deviations of the change in log reflectance between visits. They can be tight, because a false
# alarm costs only a longer sweep.
_BAND_SD, _TAN_SD = 0.005, 0.04
_BLOOD_NM, _BLOOD_SD = (590, 630, 800), (0.05, 0.018, 0.006)
_FALSE_ALARMS = 0.003
_PLAIN_CHANGE = 4.0  # Errors twice as large would not explain it.


class Bands(NamedTuple):
    """Reflectance ROIs as (band, row, column), with their wavelengths."""

    wavelengths_nm: Floats
    rois: Floats


def bands_to_compare(shown_nm: Floats, enrolled_nm: Floats) -> Floats:
    """Return those of an enrolled cube's bands that `held_to_enrolled` needs."""
    few_nm = shown_nm.tolist() if len(shown_nm) < _ENOUGH_BANDS else []
    shared = [find_band(nm, few_nm) is not None for nm in enrolled_nm]
    return enrolled_nm[in_water_bands(enrolled_nm) | shared]


def held_to_enrolled(liveness: Liveness, shown: Bands, enrolled: Bands, distance: float) -> Liveness:
    """Return the verdict on living skin, once it is compared with the palm that it matches at `distance`.

    A copy too fine for the lens blends with the skin behind it. The more it covers, the better it matches
    and the less water is left. So a nearer palm is allowed to be drier.
    """
    (nm, spectrum), (own_nm, own) = _water_spectrum(shown), _water_spectrum(enrolled)
    if missing_bands(nm) or check_liveness(own_nm, own, shape=False).verdict != "live":
        return liveness
    alike = [  # People differ in the dip's shape, so only the nearest bands can be compared.
        int(np.where(window.holds(own_nm), np.abs(own_nm - one_nm), np.inf).argmin())
        for window in WATER_BANDS
        for one_nm in nm[window.holds(nm)]
    ]
    kept = water_dip(nm, spectrum) / max(water_dip(own_nm[alike], own[alike]), LEAST_DIP)
    few = len(shown.wavelengths_nm) < _ENOUGH_BANDS
    if kept < np.interp(distance, _NEAR_AND_FAR, _LEAST_KEPT):
        reason = (
            f"The palm shows only {max(kept, 0):.0%} of the water of the enrolled palm that it resembles, "
            "as under a fine mesh or a film. Show the bare palm."
        )
        return Liveness("not_checked", reason, unusable=True, wants_more_bands=few)
    change = _change(shown, enrolled) if few else 0.0
    if change > _PLAIN_CHANGE:
        reason = "Its spectrum is not the enrolled palm's, and so few bands cannot rule out a wet copy."
        return Liveness("not_checked", reason, wants_more_bands=True)
    return replace(liveness, wants_more_bands=change > 1)


def _water_spectrum(bands: Bands) -> tuple[Floats, Floats]:
    """The bands about the dip that are not dead, and their means over the pixels that none of them lacks."""
    wavelengths_nm, rois = bands
    used = np.flatnonzero(in_water_bands(wavelengths_nm))
    levels = np.median(rois[used, ::4, ::4], axis=(1, 2))
    used = used[levels > DARK_SHARE * np.median(levels)]
    whole = ~widened(rois[used].min(axis=0) <= 0)
    return wavelengths_nm[used], rois[used][:, whole].sum(axis=1, dtype=np.float64) / max(whole.sum(), 1)


def _change(shown: Bands, enrolled: Bands) -> float:
    """How the shared bands differ. Over 1 is more than brightness, a tan, blood flow and noise explain."""
    theirs = [find_band(nm, enrolled.wavelengths_nm.tolist()) for nm in shown.wavelengths_nm]
    mine = [band for band, other in enumerate(theirs) if other is not None]
    if len(mine) < 2:
        return 0.0
    now, then = (
        np.log(np.maximum(np.median(rois[:, ::2, ::2], axis=(1, 2)), 1e-6, dtype=np.float64))
        for rois in (shown.rois[mine], enrolled.rois[[other for other in theirs if other is not None]])
    )
    nm, change = shown.wavelengths_nm[mine], now - then - np.mean(now - then)
    causes = np.array(
        [np.ones(len(nm)), _TAN_SD * (nm / 500) ** MELANIN_POWER, np.interp(nm, _BLOOD_NM, _BLOOD_SD)]
    )
    covariance = causes.T @ causes + _BAND_SD**2 * np.eye(len(nm))
    return float(change @ np.linalg.solve(covariance, change) / chdtri(len(nm) - 1, _FALSE_ALARMS))
