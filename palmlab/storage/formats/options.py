"""What the user says about a file that does not say it itself."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from palmlab.core.bands import parse_bands
from palmlab.core.errors import InputError

WAVELENGTHS_NM = (100, 100_000)  # The least and the most.
AXES = ("band", "row", "column")
Wavelengths = str | Sequence[float] | Mapping[str, float]

_AXIS_NAMES = {
    "band": r"b|band|channel|wavelength|wl|lambda|spectral",
    "row": r"y|row|line|height",
    "column": r"x|col|column|sample|width",
}


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. Empty fields leave it to the file."""

    wavelengths_nm: tuple[float, ...] = ()  # In the order of the file's bands, or of `band_names`.
    band_names: tuple[str, ...] = ()  # In lower case: colour channels, or the bands of a name pattern.
    dataset: str = ""
    axes: tuple[str, ...] = ()  # `AXES`, in the array's order.


NO_OPTIONS = ReadOptions()


def parse_options(wavelengths: Wavelengths | None, dataset: str | None, axes: str | None) -> ReadOptions:
    """Check what was typed or passed. Raise `InputError` if it cannot be used.

    >>> options = parse_options("NIR=880, Red = 660 nm", None, "y,x,band")
    >>> options.band_names, options.wavelengths_nm, options.axes
    (('nir', 'red'), (880.0, 660.0), ('row', 'column', 'band'))
    >>> parse_options("960,420-440", None, None).wavelengths_nm
    (960.0, 420.0, 430.0, 440.0)
    """
    order = axes_named(re.split(r"[,\s]+", axes.strip())) if axes is not None else ()
    if axes is not None and not order:
        raise InputError(f"{axes[:80]!r} is no order of axes.", "Write one such as row,column,band.")
    names, wavelengths_nm = ((), ()) if wavelengths is None else _checked(wavelengths)
    return ReadOptions(wavelengths_nm, names, dataset or "", order)


def axes_named(names: Sequence[str]) -> tuple[str, ...]:
    """Return the axes that three names stand for, or nothing if they do not name each once."""
    axes = [a for name in names for a in AXES if re.fullmatch(f"({_AXIS_NAMES[a]})s?", name, re.IGNORECASE)]
    return tuple(axes) if len(names) == len(set(axes)) == len(AXES) else ()


def band_key(name: str) -> str:
    """Return a band's name as it is compared: `03` is `3`, and `NIR` is `nir`."""
    return name.strip().casefold().lstrip("0") or "0"


def check_wavelength(wavelength_nm: float) -> None:
    """Raise `InputError` unless a wavelength can be one of light in nm."""
    if not WAVELENGTHS_NM[0] <= wavelength_nm <= WAVELENGTHS_NM[1]:
        raise InputError(f"{wavelength_nm:g} is no wavelength of light in nm. Give it in nanometres.")


def _checked(given: Wavelengths) -> tuple[tuple[str, ...], tuple[float, ...]]:
    if isinstance(given, str):
        text = re.sub(r"\s*=\s*", "=", re.sub(r"(?i)(?<=\d)\s*nm\b", "", given)).strip(",; \t\r\n")
        parts = [part.rpartition("=") for part in re.split(r"[,;]\s*" if "=" in text else r"[,;\s]+", text)]
        names = [name for name, _, _ in parts if name]
        listed = [nm for _, _, typed in parts for nm in parse_bands(typed)]
    else:
        names = [str(name) for name in given] if isinstance(given, Mapping) else []
        listed = [float(nm) for nm in (given.values() if isinstance(given, Mapping) else given)]
    keys = tuple(map(band_key, names))
    if (
        not listed
        or len(set(listed)) < len(listed)
        or (keys and not len(set(keys)) == len(keys) == len(listed))
    ):
        raise InputError(
            "The wavelengths are not one for each band.", "List them as in 700,960 or red=660,nir=880."
        )
    for wavelength_nm in listed:
        check_wavelength(wavelength_nm)
    return keys, tuple(listed)
