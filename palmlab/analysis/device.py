"""The device that is to be designed: its possible light sources and its camera, from the user's tables."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from palmlab.core.arrays import Floats
from palmlab.core.bands import UNKNOWN_BAND_NM, describe_bands, require_bands
from palmlab.core.errors import InputError
from palmlab.recognition.bands.design import Device
from palmlab.recognition.bands.sources import Source
from palmlab.storage.tables import Row, read_table

TOLERANCE_NM = 5.0

_MOST_UNMEASURED = 0.1  # Of a part's signal.
_OPTICAL_NM = (100, 20_000)
_MOST_NAME_CHARACTERS = 60


@dataclass(frozen=True)
class Lighting:
    """Light sources to search in place of bands: one of `fwhm_nm` at each band, or a table of `parts`.

    `camera` is a table of the device's spectral response, and `snr` a pixel's signal-to-noise ratio where
    that is highest. `budget` limits the parts' total price. docs/bands.md gives the tables' columns.
    Raise `InputError` if the options contradict each other, or a table cannot be used.
    """

    fwhm_nm: float | None = None
    parts: Path | None = None
    camera: Path | None = None
    snr: float | None = None
    budget: float | None = None
    tolerance_nm: float = TOLERANCE_NM

    def __post_init__(self) -> None:
        if (self.fwhm_nm is None) == (self.parts is None):
            raise InputError("Light sources need either a width or a table of parts.", "Give one of them.")
        for name, value in [("width", self.fwhm_nm), ("signal-to-noise ratio", self.snr)]:
            if value is not None and not 0 < value < math.inf:
                raise InputError(f"The {name} cannot be {value:g}.", "Give a number above 0.")
        if not 0 <= self.tolerance_nm <= 50:
            raise InputError(f"The tolerance cannot be {self.tolerance_nm:g} nm.", "Give 0 to 50.")
        if self.budget is not None and not any(part.price is not None for part in self._parts):
            raise InputError("A budget needs prices.", "Give a table of parts with a price column.")
        self.settings()  # Reads the tables, so that a fault shows before any long work.

    @classmethod
    def asked_for(cls, **options: Any) -> "Lighting | None":
        """Return the lighting with those options that are not None, or None if all are."""
        given = {name: value for name, value in options.items() if value is not None}
        for name in {"parts", "camera"} & set(given):
            given[name] = Path(given[name]).expanduser()
        return cls(**given) if given else None

    @cached_property
    def _parts(self) -> list[Source]:
        return _read_parts(self.parts) if self.parts else []

    @cached_property
    def _response(self) -> Callable[[Floats], Floats]:
        if self.camera is None:
            return np.ones_like
        nm, response = _spectrum(
            read_table(self.camera, ("wavelength_nm", "response")), "response", self.camera
        )
        return lambda lines_nm: np.interp(lines_nm, nm, response / response.max(), left=0, right=0)

    def settings(self) -> dict[str, Any]:
        """Return the options for a result's record, with a hash of what was read from each table."""
        read = {
            "parts": [(p.name, p.price, p.lines_nm.tolist(), p.shares.tolist()) for p in self._parts],
            "camera": self._response(np.arange(300.0, 1800.0)).tolist(),
        }
        settings = {name: getattr(self, name) for name in ("fwhm_nm", "snr", "budget", "tolerance_nm")}
        for name, content in read.items():
            if path := getattr(self, name):
                settings |= {
                    name: path.name,
                    f"{name}_sha256": hashlib.sha256(repr(content).encode()).hexdigest(),
                }
        return settings

    def device(self, bands_nm: Sequence[float], only_nm: Sequence[float] | None) -> Device:
        """Return the device for a study with these bands. `only_nm` limits the centres of a given width."""
        nm = np.array(bands_nm)
        if len(nm) < 2 or UNKNOWN_BAND_NM in nm:
            raise InputError(
                f"A light source is made of several bands, and the study has {describe_bands(bands_nm)}."
            )
        if self.fwhm_nm is None and only_nm is not None:
            raise InputError("Parts cannot be chosen by wavelength.", "Take the others out of the table.")
        centres_nm = bands_nm if only_nm is None else require_bands(only_nm, bands_nm, "The study")
        sources = self._parts or [Source.gaussian(f"{c:g} nm", c, self.fwhm_nm or 0, nm) for c in centres_nm]
        seen = [
            self._seen(source, nm) for source in sorted(sources, key=lambda one: (one.centre_nm, one.name))
        ]
        return Device(seen, bool(self._parts), nm, self.budget, self.tolerance_nm)

    def _seen(self, source: Source, bands_nm: Floats) -> Source:
        if (seen := source.seen_by(self._response, self.snr)) is None:
            raise InputError(
                f"The camera has no response to {source.name}.", "Leave it out, or extend the camera's table."
            )
        if (share := seen.unmeasured(bands_nm)) > _MOST_UNMEASURED:
            raise InputError(
                f"{share:.0%} of the light of {source.name} lies where the study has no band: it has "
                f"{describe_bands(bands_nm.tolist())}.",
                "Take that part out of the table.",
            )
        return seen


def _read_parts(path: Path) -> list[Source]:
    rows_of = defaultdict(list)
    for row in read_table(path, ("part", "wavelength_nm"), ("power", "fwhm_nm", "price")):
        if not 0 < len(name := row.text("part")) <= _MOST_NAME_CHARACTERS or not name.isprintable():
            raise row.error(f"a part needs a name of 1 to {_MOST_NAME_CHARACTERS} printable characters.")
        rows_of[name].append(row)
    if not rows_of:
        raise InputError(f"{path} lists no parts.")
    parts = [replace(_part(name, rows, path), price=_price(name, rows)) for name, rows in rows_of.items()]
    if 0 < len(unpriced := [part.name for part in parts if part.price is None]) < len(parts):
        raise rows_of[unpriced[0]][0].error(f"{unpriced[0]} has no price.", "Give every part one, or none.")
    return parts


def _part(name: str, rows: list[Row], path: Path) -> Source:
    if len(rows) > 1 and not any(row.text("fwhm_nm") for row in rows):
        return Source.of(name, *_spectrum(rows, "power", path))
    if len(rows) > 1 or not rows[0].text("fwhm_nm"):
        raise rows[-1].error(f"{name} needs one row with fwhm_nm, or several rows with power.")
    centre_nm, fwhm_nm = _wavelength_nm(rows[0]), rows[0].number("fwhm_nm")
    if fwhm_nm <= 0:
        raise rows[0].error("fwhm_nm must be above 0.")
    return Source.gaussian(name, centre_nm, fwhm_nm, centre_nm + fwhm_nm * np.linspace(-2, 2, 161))


def _price(name: str, rows: list[Row]) -> float | None:
    prices = {row.number("price"): row for row in rows if row.text("price")}
    if len(prices) > 1 or min(prices, default=0) < 0:
        raise prices[min(prices)].error(f"{name} needs one price, of 0 or more.")
    return next(iter(prices), None)


def _spectrum(rows: list[Row], column: str, path: Path) -> tuple[Floats, Floats]:
    """Points in ascending order, joined by lines in steps of at most 1 nm. Noise below 0 counts as 0."""
    points: dict[float, float] = {}
    for row in rows:
        if (nm := _wavelength_nm(row)) in points:
            raise row.error(f"{nm:g} nm is listed twice.")
        points[nm] = max(row.number(column), 0)
    if len(points) < 2 or not any(points.values()):
        cause = f"a spectrum needs two wavelengths, and a {column} above 0."
        raise rows[0].error(cause) if rows else InputError(f"{path}: {cause}")
    measured_nm, values = np.array(sorted(points.items())).T
    lines_nm = np.union1d(measured_nm, np.arange(math.ceil(measured_nm[0]), measured_nm[-1]))
    return lines_nm, np.interp(lines_nm, measured_nm, values)


def _wavelength_nm(row: Row) -> float:
    if not _OPTICAL_NM[0] <= (nm := row.number("wavelength_nm")) <= _OPTICAL_NM[1]:
        raise row.error(f"{nm:g} is no wavelength of light.", "Write it in nanometres.")
    return nm
