"""Holds a palm that matches to the spectrum that it had when it was enrolled.

One person's skin varies far less than people do, so a few bands can tell here what they cannot tell alone.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from palmlab.core.arrays import Floats
from palmlab.core.bands import find_band
from palmlab.recognition.liveness import (
    Liveness,
    check_liveness,
    missing_bands,
    tells_wet_copies,
    usable_bands,
)
from palmlab.recognition.living_skin import DARK_SHARE, widened
from palmlab.recognition.skin_model import MELANIN_POWER, fit_skin
from palmlab.recognition.water import LEAST_DIP, WATER_BANDS, dip_gain, in_water_bands, water_dip

_NEAR_AND_FAR, _LEAST_KEPT = (0.15, 0.42), (0.4, 0.9)  # Distances, and shares of the enrolled palm's dip.
_USUAL_DIP_GAIN, _DIP_ERROR = 11.0, 0.02  # Bands that show less of the dip are allowed a larger loss.
_LEAST_SHARED_BANDS = 3
# Standard deviations of the change in log reflectance between visits. They can be tight, because a doubt
# refuses nobody. The shapes follow from the absorption of blood and water.
_BAND_SD, _TAN_SD = 0.004, 0.04
_CAUSES_NM = (450, 500, 540, 580, 600, 620, 700, 800, 880, 970, 1040, 1100)
_CAUSES_SD = 1e-3 * np.array([
    [45, 40, 64, 70, 35, 15, 8, 11, 15, 12, 12, 8],  # Blood flow.
    [0, 2, 2, 4, -13, -11, -6, 0, 1, 2, 2, 2],  # Oxygenation.
    [0, 0, 0, 0, 0, 0, 0, 0, 0, 4, 2, 2],  # Water.
])  # fmt: skip
_FALSE_ALARMS = 0.003
_PLAIN_CHANGE = 10.0  # Errors of 1 % a band, in both visits, seldom reach it.
# With nothing to compare, what few measured people show is a doubt.
_USUAL_MISFIT, _USUAL_DIP = 0.15, (0.65, 1.4)


class Bands(NamedTuple):
    """Reflectance ROIs as (band, row, column), with their wavelengths."""

    wavelengths_nm: Floats
    rois: Floats


def bands_to_compare(shown_nm: Floats, enrolled_nm: Floats) -> Floats:
    """Return those of an enrolled cube's bands that `held_to_enrolled` needs."""
    wanted_nm = [] if tells_wet_copies(shown_nm) else shown_nm.tolist()
    shared = [find_band(nm, wanted_nm) is not None for nm in enrolled_nm]
    return enrolled_nm[in_water_bands(enrolled_nm) | shared]


def held_to_enrolled(liveness: Liveness, shown: Bands, enrolled: Bands | None, distance: float) -> Liveness:
    """Return the verdict on living skin, once it is compared with the palm that it matches at `distance`.

    `enrolled` is None if that palm has no reflectance to compare.
    """
    few = not tells_wet_copies(shown.wavelengths_nm)
    change = _change(shown, enrolled) if enrolled and few else None
    if enrolled and (kept := _water_kept_if_too_little(shown, enrolled, distance)) is not None:
        finding = f"The palm shows only {kept:.0%} of the water of the enrolled palm that it resembles"
        reason = f"{finding}, as under a fine mesh or a film. Show the bare palm."
    elif change and change > _PLAIN_CHANGE:
        finding = "The spectrum is not that of the enrolled palm that it resembles"
        reason = f"{finding}, as with a wet copy. Show the bare, dry palm."
    else:
        doubt = few and (_is_unusual(shown) if change is None else change > 1)
        return replace(liveness, wants_more_bands=doubt)
    return Liveness("not_checked", reason, unusable=True, wants_more_bands=few)


def _water_kept_if_too_little(shown: Bands, enrolled: Bands, distance: float) -> float | None:
    """A copy too fine for the lens blends with the skin behind it.

    The more it covers, the better it matches and the less water is left. So a nearer palm may be drier.
    """
    if missing_bands(enrolled.wavelengths_nm):
        return None
    (nm, spectrum), (own_nm, own) = _water_spectrum(shown), _water_spectrum(enrolled)
    if missing_bands(nm) or check_liveness(own_nm, own, shape=False).verdict != "live":
        return None
    alike = [  # People differ in the dip's shape, so only the nearest bands can be compared.
        int(np.where(window.holds(own_nm), np.abs(own_nm - one_nm), np.inf).argmin())
        for window in WATER_BANDS
        for one_nm in nm[window.holds(nm)]
    ]
    kept = max(water_dip(nm, spectrum), 0) / max(water_dip(own_nm[alike], own[alike]), LEAST_DIP)
    slack = _DIP_ERROR * max(dip_gain(nm) - _USUAL_DIP_GAIN, 0)
    return kept if kept + slack < np.interp(distance, _NEAR_AND_FAR, _LEAST_KEPT) else None


def _water_spectrum(bands: Bands) -> tuple[Floats, Floats]:
    """The bands about the dip that are not dead, and their means over the pixels that none of them lacks."""
    wavelengths_nm, rois = bands
    used = np.flatnonzero(in_water_bands(wavelengths_nm))
    levels = np.median(rois[used, ::4, ::4], axis=(1, 2))
    used = used[levels > DARK_SHARE * np.median(levels)]
    whole = ~widened(rois[used].min(axis=0) <= 0)
    return wavelengths_nm[used], rois[used][:, whole].sum(axis=1, dtype=np.float64) / max(whole.sum(), 1)


def _is_unusual(shown: Bands) -> bool:
    spectrum = shown.rois.mean(axis=(1, 2), dtype=np.float64)
    used = usable_bands(shown.wavelengths_nm, spectrum)
    nm, spectrum = shown.wavelengths_nm[used], spectrum[used]
    least, most = _USUAL_DIP
    return fit_skin(nm, spectrum).misfit > _USUAL_MISFIT or not least < water_dip(nm, spectrum) < most


def _change(shown: Bands, enrolled: Bands) -> float | None:
    """How the shared bands differ, or None with too few. Light, a tan, blood and noise explain up to 1."""
    theirs = [find_band(nm, enrolled.wavelengths_nm.tolist()) for nm in shown.wavelengths_nm]
    mine = [band for band, other in enumerate(theirs) if other is not None]
    now, then = (
        np.median(rois[:, ::2, ::2], axis=(1, 2)).astype(np.float64)
        for rois in (shown.rois[mine], enrolled.rois[[other for other in theirs if other is not None]])
    )
    if (lit := (now > 0) & (then > 0)).sum() < _LEAST_SHARED_BANDS:
        return None
    nm, change = shown.wavelengths_nm[mine][lit], np.log(now[lit] / then[lit])
    change -= change.mean()
    of_tissue = (np.interp(nm, _CAUSES_NM, shape) for shape in _CAUSES_SD)
    causes = np.array([np.ones(len(nm)), _TAN_SD * (nm / 500) ** MELANIN_POWER, *of_tissue])
    covariance = causes.T @ causes + _BAND_SD**2 * np.eye(len(nm))
    return float(change @ np.linalg.solve(covariance, change) / chdtri(len(nm) - 1, _FALSE_ALARMS))
