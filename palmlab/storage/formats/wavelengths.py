"""Wavelengths as other tools state them: in any unit of length, or in the names of bands."""

import math
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal

import numpy as np

from palmlab.core.arrays import Array, Floats

# What a list of wavelengths is called in an array file or in metadata.
LIST_NAME = re.compile(
    r"((band|cent(er|re|ral))[ _]?)?(wave[ _]?length|wave|wavel|wavelen|wv?l|wv|lambda|band|cent(er|re)|nm)s?"
    r"([ _]?(list|vector))?([ _]?\(?(?P<unit>nm|um)\)?)?",
    re.IGNORECASE,
)

_EXPONENTS = {"mm": 6, "millimeter": 6, "cm": 7, "centimeter": 7, "m": 9, "meter": 9, "angstrom": -1, "å": -1}
_NM_OR_UM = re.compile(r"|unknown|<?unspecified>?|nm|nano.*|um|micro.*|[^\x00-\x7f]+m")
_MAX_MICROMETRES = 100
_NUMBER = r"(\d{1,5}(?:[.,]\d+)?)"
_WITH_UNIT = re.compile(
    rf"(?<![\d.,]){_NUMBER}[ _]?(?:(nm|nanomet)|[uµμ]m(?![a-z])|micro(?:n|met))", re.IGNORECASE
)
_RANGE = re.compile(r"(?<![\d.,])\d{3,4}(?:[.,]\d+)? ?[-–/] ?[\d.,]+ ?nm", re.IGNORECASE)
# ENVI ends a band's name with its wavelength: "Resize (Band 1:a.raw) (500.000000)".
_BARE = re.compile(
    rf"(?:(?:band|b|wl?|wavelength|lambda|λ)[ _:=-]*|.* \((?=\d+\.\d+\)))?{_NUMBER}\)?", re.IGNORECASE
)
_BARE_NM = (250, 2600)  # What silicon and InGaAs sensors see.


def exponent_to_nm(listed: Array, unit: str) -> int | None:
    """Return the power of ten that turns a list into nm, or None if it holds no lengths.

    >>> [exponent_to_nm(np.array(listed), "") for listed in ([450, 500], [0.45, 0.5], [1, 2, 7])]
    [0, 3, None]
    """
    unit = unit.strip().casefold().replace("metre", "meter").removesuffix("s")
    if unit in _EXPONENTS:
        return _EXPONENTS[unit]
    counts_bands = (
        len(listed) > 1
        and (np.diff(listed) == 1).all()
        and (listed[0] in (0, 1) or (not unit and listed[0] < 200))
    )
    if counts_bands or not _NM_OR_UM.fullmatch(unit):
        return None
    stated = listed[listed > 0]
    if not unit and (stated == stated.round()).all() and (stated < _MAX_MICROMETRES).any():
        return None  # The numbers of the bands that were kept.
    # Files mix up nm and µm, but no imager works below 100 nm or above 100 µm.
    return 0 if (stated >= _MAX_MICROMETRES).any() else 9 if (stated < 1e-4).all() else 3


def scaled(values: Iterable[object], exponent: int) -> Floats:
    """Return values times 10**exponent, worked in decimal so that 0.454 µm is exactly 454 nm."""
    return np.array([float(Decimal(str(value)).scaleb(exponent)) for value in values])


def in_nm(listed: Array, unit: str) -> Floats:
    """Return a list in nm, or NaN for each item if it holds no lengths."""
    exponent = exponent_to_nm(listed, unit)
    return np.full(len(listed), np.nan) if exponent is None else scaled(listed, exponent)


def from_names(names: Sequence[str]) -> list[float]:
    """Return the wavelength that each band's name states, or NaN.

    >>> from_names(["band 3: 552.5nm", "0.7 µm", "ex 488 nm, em 525 nm"]), from_names(["500", "600"])
    ([552.5, 700.0, nan], [500.0, 600.0])

    Bare numbers that run in ones may be those of the bands:

    >>> from_names(["Band 301", "Band 302"])
    [nan, nan]
    """
    bare = [_BARE.fullmatch(name.strip()) for name in names]
    if names and all(bare):
        listed = np.array([float(found[1].replace(",", ".")) for found in bare if found])
        listed_nm = in_nm(listed, "")
        in_ones = len(listed) > 1 and (np.diff(listed) == 1).all() and listed[0].is_integer()
        if not in_ones and ((listed_nm >= _BARE_NM[0]) & (listed_nm <= _BARE_NM[1])).all():
            return [float(nm) for nm in listed_nm]
    return [_from_name(name) for name in names]


def _from_name(name: str) -> float:
    stated = {
        float(Decimal(number.replace(",", ".")).scaleb(0 if nm else 3))
        for number, nm in _WITH_UNIT.findall(name)
    }
    stated_nm = [nm for nm in stated if _MAX_MICROMETRES <= nm <= 15_000]  # Not a passband's width.
    return stated_nm[0] if len(stated_nm) == 1 and not _RANGE.search(name) else math.nan
