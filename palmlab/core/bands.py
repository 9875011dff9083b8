"""Naming bands, and matching the ones asked for with the ones at hand."""

import math
import re
from collections.abc import Iterable, Sequence

from palmlab.core.errors import InputError, Remedy
from palmlab.core.limits import MAX_BANDS

UNKNOWN_BAND_NM = 0.0
SAME_BAND_NM = 0.5  # Some filters confirm whole nanometres only.


def band_keys(wavelengths_nm: Iterable[float]) -> tuple[float, ...]:
    """Wavelengths as the registry and the caches know them."""
    return tuple(UNKNOWN_BAND_NM if math.isnan(nm) else round(float(nm), 2) for nm in wavelengths_nm)


def parse_bands(text: str) -> tuple[float, ...]:
    """Ascending wavelengths from a list, in which `first-last` runs in steps of 10 nm or of `:step`.

    >>> parse_bands("960, 700nm; 420-440")
    (420.0, 430.0, 440.0, 700.0, 960.0)
    """
    number = r"(\d{2,5}(?:\.\d+)?)"
    bands_nm: set[float] = set()
    for part in re.split(r"[,;\s]+", text.lower().replace("nm", "").strip(", ;")):
        match = re.fullmatch(rf"{number}(?:-{number}(?::(\d+(?:\.\d+)?))?)?", part)
        first, last, step = (match[1], match[2] or match[1], match[3] or 10) if match else (0, 0, 0)
        count = (float(last) - float(first)) / float(step) + 1 + 1e-9 if float(step) and float(first) else 0
        if not 1 <= count <= MAX_BANDS:
            raise InputError(
                f"{part[:40]!r} is not a wavelength. List them in nm, as in 700,960 or 420-720:10."
            )
        bands_nm.update(float(first) + index * float(step) for index in range(int(count)))
    return band_keys(sorted(bands_nm))


def find_band(wavelength_nm: float, available_nm: Sequence[float]) -> int | None:
    index = min(range(len(available_nm)), key=lambda i: abs(available_nm[i] - wavelength_nm), default=None)
    return index if index is not None and abs(available_nm[index] - wavelength_nm) <= SAME_BAND_NM else None


def require_bands(wanted_nm: Iterable[float], available_nm: Sequence[float], owner: str) -> tuple[float, ...]:
    """The wanted bands, ascending, as `available_nm` spells them."""
    found = {nm: find_band(nm, available_nm) for nm in wanted_nm}
    if missing := [nm for nm, index in found.items() if index is None]:
        raise InputError(
            f"{owner} has no band at {describe_bands(missing)}. Choose among {describe_bands(available_nm)}."
        )
    if not found:
        raise InputError("The list of bands is empty. Name at least one wavelength.")
    return tuple(sorted({available_nm[index] for index in found.values() if index is not None}))


def describe_bands(bands_nm: Sequence[float]) -> str:
    """
    >>> describe_bands([700, 960]), describe_bands(range(420, 1101, 10))
    ('700, 960 nm', '420-1100 nm (69 bands)')
    """
    if not any(bands_nm):
        return "an unstated wavelength" if len(bands_nm) else "no bands"
    if len(bands_nm) > 8:
        return f"{min(bands_nm):g}-{max(bands_nm):g} nm ({len(bands_nm)} bands)"
    return ", ".join(f"{nm:g}" for nm in bands_nm) + " nm"


def require_stated(wavelengths_nm: Sequence[float], source: object) -> None:
    """Only a lone image may leave its wavelength unsaid."""
    if len(wavelengths_nm) > 1 and any(map(math.isnan, wavelengths_nm)):
        raise InputError(f"{source} does not give the wavelengths of its bands.", Remedy.GIVE_WAVELENGTHS)


def require_distinct(wavelengths_nm: Sequence[float], source: object) -> None:
    if len(set(band_keys(wavelengths_nm))) < len(wavelengths_nm):
        raise InputError(f"{source} has two bands at one wavelength. Correct its header.")
