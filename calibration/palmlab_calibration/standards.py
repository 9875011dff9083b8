"""Things with features at known wavelengths, against which the filter's axis is checked."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from palmlab.core.arrays import Floats
from palmlab.core.errors import InputError
from palmlab.storage.tables import NANOMETRES, read_table

_GRID_NM = np.arange(200.0, 2600.0, 0.5)
_MERCURY_NM = (435.8, 546.1, 1014.0)
_PEAK_SIGMA_NM, _LINE_SIGMA_NM, _PEAK_DEPTH = 3.0, 0.7, 0.5
_FEATURE_SIGMA_NM = 8.0
_LEAST_FEATURE = 0.02  # In log reflectance, against the smoothed spectrum.
_FEATURES_APART_NM = 30.0


@dataclass(frozen=True, eq=False)
class Standard:
    """A spectrum in steps of half a nanometre, and where its features are."""

    name: str
    features_nm: tuple[float, ...]
    values: Floats
    luminous: bool = False  # A lamp, which is looked at with the rig's own lamps off.

    def at(self, wavelengths_nm: Floats, blur_nm: float = 0.0) -> Floats:
        """Return the spectrum as a passband with this standard deviation would show it."""
        return np.asarray(np.interp(wavelengths_nm, _GRID_NM, _blurred(self.values, blur_nm)))


def parse_standard(text: str) -> Standard | None:
    """Return the standard that `text` names, or None for "hand". Raise `InputError` if it names none.

    It is "mercury", the wavelengths of absorption peaks, or a table of `wavelength_nm` and `reflectance`.

    >>> parse_standard("453.6, 536.4 641").features_nm
    (453.6, 536.4, 641.0)
    """
    text = text.strip()
    if text.casefold() == "hand":
        return None
    if text.casefold() == "mercury":
        return Standard("a fluorescent lamp", _MERCURY_NM, _bells(_MERCURY_NM, _LINE_SIGMA_NM), luminous=True)
    if re.fullmatch(r"(\d{3,4}(\.\d+)? ?(nm)?([,;\s]+|$))+", text):
        peaks_nm = tuple(sorted({float(nm) for nm in re.findall(r"[\d.]+", text)}))
        return Standard(
            "a standard's peaks", peaks_nm, np.exp(-_PEAK_DEPTH * _bells(peaks_nm, _PEAK_SIGMA_NM))
        )
    if not (text and Path(text).expanduser().is_file()):
        raise InputError(
            f"{text[:200]!r} is nothing to check the wavelengths against.",
            "Give hand, mercury, a standard's peaks in nm (as in 453.6, 536.4), or the file of its spectrum.",
        )
    return _read_spectrum(Path(text).expanduser())


def _read_spectrum(path: Path) -> Standard:
    rows = read_table(path, ("wavelength_nm", "reflectance"), units={"wavelength_nm": NANOMETRES})
    points = sorted((row.number("wavelength_nm"), row.number("reflectance")) for row in rows)
    if len(points) < 10 or max(value for _, value in points) <= 0:
        raise InputError(
            f"{path} holds too little of a spectrum.", "Give it ten rows or more, of reflectance."
        )
    nm, reflectance = np.array(points).T
    values = np.interp(_GRID_NM, nm, np.maximum(reflectance / reflectance.max(), 1e-3))
    logs = np.log(_blurred(values, _PEAK_SIGMA_NM))
    strength = np.abs(logs - _blurred(logs, _FEATURE_SIGMA_NM))
    strength[np.abs(_GRID_NM - (nm[0] + nm[-1]) / 2) > (nm[-1] - nm[0]) / 2 - _FEATURES_APART_NM / 2] = 0
    features_nm = []
    while strength.max() >= _LEAST_FEATURE:
        features_nm.append(float(_GRID_NM[strength.argmax()]))
        strength[np.abs(_GRID_NM - features_nm[-1]) < _FEATURES_APART_NM] = 0
    if not features_nm:
        raise InputError(
            f"The spectrum in {path} is too smooth to check wavelengths against.",
            "Use a standard with sharp peaks, such as a rare-earth one.",
        )
    return Standard("a standard's spectrum", tuple(sorted(features_nm)), values)


def _bells(centres_nm: tuple[float, ...], sigma_nm: float) -> Floats:
    return np.asarray(np.exp(-0.5 * (np.subtract.outer(_GRID_NM, centres_nm) / sigma_nm) ** 2).sum(axis=1))


def _blurred(values: Floats, sigma_nm: float) -> Floats:
    from scipy.ndimage import gaussian_filter1d  # Slow to load, and every rig imports this module.

    return gaussian_filter1d(values, 2 * sigma_nm, mode="nearest") if sigma_nm else values
