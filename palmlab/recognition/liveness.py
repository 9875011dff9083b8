"""Tells living skin from a copy by its spectrum: the dip of its water, and its whole shape.

docs/fakes.md says what this does and does not stop.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from palmlab.core.arrays import Floats, Mask
from palmlab.recognition.skin_model import fit_skin, skin_model
from palmlab.recognition.water import LEAST_DIP, MOST_DIP, WATER_BANDS, BandRange, water_dip, window_means
from palmlab.recognition.wavelengths import estimate_shift

LivenessVerdict = Literal["live", "spoof", "not_checked"]

LIVENESS_BANDS_NM = tuple(float(window.best_nm) for window in WATER_BANDS)
# A tenth of the darkest measured skin. Under it, a small error in the dark reference can make a dip,
# and under a third of it, it can hide one.
LEAST_REFLECTANCE = 0.04

# Where blood absorbs: of the bands with a short exposure, this tells most about a wet copy.
_BLOOD_BAND = BandRange(540, 580, 580)
_MOST_ADDED_BANDS = 3  # On the default rig, a fourth would take two adopted bands past a second.
_LEAST_SHAPE_BANDS, _LEAST_SHAPE_BANDS_WITHOUT_WATER = 4, 7
_LEAST_SHIFT_BANDS = 12
# With steps of 40 nm, or from 500 nm on, many modelled wet copies fit skin.
_BLOOD_FROM_TO_NM, _WIDEST_STEP_NM = (445, 700), 31


@dataclass(frozen=True)
class Liveness:
    """Whether something is living skin, with the reason in words."""

    verdict: LivenessVerdict
    reason: str
    unusable: bool = False  # It has the bands and still cannot be judged, so it must not match.
    wants_more_bands: bool = False  # There is a doubt, which bands that tell wet copies would settle.


TOO_DARK = Liveness(
    "not_checked", "It is too dark in the infrared to be judged: a dark copy, or failing lamps.", True
)


def check_liveness(
    wavelengths_nm: Sequence[float] | Floats, reflectance: Sequence[float] | Floats, *, shape: bool = True
) -> Liveness:
    """Judge one reflectance spectrum. Raw counts will not do. Bands may be in any order.

    Without `shape`, only water is looked for.

    >>> check_liveness([880, 970, 1040], [0.59, 0.50, 0.54]).verdict
    'live'
    >>> check_liveness([880, 970, 1040], [0.80, 0.79, 0.79]).verdict
    'spoof'
    >>> check_liveness([700, 960], [0.61, 0.50]).verdict
    'not_checked'
    """
    stated_nm, values = np.asarray(wavelengths_nm, np.float64), np.asarray(reflectance, np.float64)
    bands = usable_bands(stated_nm, values)
    nm, values = stated_nm[bands], values[bands]
    if missing := missing_bands(stated_nm):
        if shape and len(nm) >= _LEAST_SHAPE_BANDS_WITHOUT_WATER and (refusal := _wrong_shape(nm, values)):
            return refusal
        return Liveness(
            "not_checked",
            f"There is no band in {' or '.join(map(str, missing))}. To check for fakes, "
            f"capture {' and '.join(f'{window.best_nm:g}' for window in missing)} nm too.",
        )
    level = 0 if missing_bands(nm) else window_means(nm, values).mean()
    if level < LEAST_REFLECTANCE / 3:
        return TOO_DARK
    dip = water_dip(nm, values)
    finding = f"The water dip near 970 nm is {max(dip, 0):.0%} of typical skin's"
    if not LEAST_DIP <= dip <= MOST_DIP:
        return _refusal(nm, values, f"{finding}; a living hand's is {LEAST_DIP:.0%} to {MOST_DIP:.0%}.")
    if level < LEAST_REFLECTANCE:
        return TOO_DARK
    if not (shape and shows_shape(nm)):
        return Liveness("live", f"{finding}. Only water was looked for, so a wet copy would pass.")
    return _wrong_shape(nm, values) or Liveness("live", f"{finding}, and all {len(nm)} bands fit skin.")


def usable_bands(wavelengths_nm: Floats, reflectance: Floats) -> list[int]:
    """Return the bands that have light and lie where skin's spectrum is known, by ascending wavelength."""
    usable: Mask = np.isfinite(reflectance) & (reflectance > 0) & skin_model().covers(wavelengths_nm)
    return [int(band) for band in np.argsort(wavelengths_nm) if usable[band]]


def shows_shape(wavelengths_nm: Floats) -> bool:
    """Whether these bands can say more than that there is water."""
    return len(wavelengths_nm) >= _LEAST_SHAPE_BANDS and wavelengths_nm.min() < WATER_BANDS[0].first_nm - 100


def tells_wet_copies(wavelengths_nm: Iterable[float]) -> bool:
    """Whether these bands show enough of blood's spectrum to refuse a wet copy in the skin's colour."""
    nm = np.sort(np.fromiter(wavelengths_nm, np.float64))
    first_nm, last_nm = _BLOOD_FROM_TO_NM
    steps_nm = np.diff([first_nm, *nm[(nm > first_nm) & (nm < last_nm)], last_nm])
    return not missing_bands(nm) and nm[0] <= first_nm and steps_nm.max() <= _WIDEST_STEP_NM


def missing_bands(wavelengths_nm: Iterable[float]) -> list[BandRange]:
    """Return the ranges in which the check needs a band and these have none."""
    nm = np.fromiter(wavelengths_nm, np.float64)
    return [window for window in WATER_BANDS if not window.holds(nm).any()]


def liveness_bands_nm(have_nm: Iterable[float], available_nm: Iterable[float]) -> tuple[float, ...]:
    """Return the few bands to add to `have_nm`: those for water, and then one for blood.

    >>> liveness_bands_nm([700, 960], range(420, 1101, 10))
    (580.0, 880.0, 1040.0)
    """
    have, available = np.fromiter(have_nm, np.float64), np.fromiter(available_nm, np.float64)
    extra = [
        float(choices[np.argmin(np.abs(choices - window.best_nm))])
        for window in (*WATER_BANDS, _BLOOD_BAND)
        if not window.holds(have).any() and len(choices := available[window.holds(available)])
    ]
    return tuple(sorted(extra[:_MOST_ADDED_BANDS]))


def _wrong_shape(nm: Floats, values: Floats) -> Liveness | None:
    if (misfit := fit_skin(nm, values).misfit) <= 1:
        return None
    return _refusal(
        nm, values, f"The spectrum's shape is not skin's: its misfit is {misfit:.1f} times the limit."
    )


def _refusal(nm: Floats, values: Floats, reason: str) -> Liveness:
    """A fake, unless it is plainly skin under wrong wavelengths."""
    shift = estimate_shift(nm, values) if len(nm) >= _LEAST_SHIFT_BANDS else None
    if shift and shift.wrong and fit_skin(nm, values, shift.best_nm).misfit <= 1:
        error = f"It looks like skin, in wavelengths that are {abs(shift.best_nm):.0f} nm out."
        return Liveness("not_checked", f"{error} Check the filter, and calibrate again.", True)
    return Liveness("spoof", reason)
