"""The text header of an ENVI cube."""

import re
from contextlib import suppress
from pathlib import Path

import numpy as np

from palmlab.core.arrays import Floats
from palmlab.core.errors import InputError
from palmlab.storage.checks import checked_per_band
from palmlab.storage.formats.scaling import Scaling
from palmlab.storage.formats.wavelengths import exponent_to_nm, from_names, scaled
from palmlab.storage.text import ENCODINGS, read_text

MAX_HEADER_BYTES = 4_200_000

_REFLECTANCE_KEYS = (
    "data reflectance gain values",
    "data reflectance offset values",
    "reflectance scale factor",
)
_NO_LENGTH = re.compile(r"wave ?number|cm\W*(-|!U-)1|1/cm|[GMT]Hz|\bk?eV|index|number", re.IGNORECASE)
SCALING_KEYS = ("data ignore value", "data gain values", "data offset values", *_REFLECTANCE_KEYS)


class Header:
    """The fields of a header. Reading a missing or malformed one raises `InputError`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        # Only remarks are ever outside ASCII, so one in any other code page is no reason to refuse it.
        text = read_text(path, MAX_HEADER_BYTES, "an ENVI header", (*ENCODINGS, "latin_1"))
        if not re.match(r"\W*ENVI", text, re.IGNORECASE):
            raise InputError(f"{path} is not an ENVI header: its first word is not ENVI. Name another file.")
        self._fields = self._parse(text)

    def text(self, key: str, default: str | None = None) -> str:
        """Return a field's text, or `default`."""
        value = self._fields.get(key) or default
        if value is None:
            raise InputError(f"{self.path} does not give '{key}'. Add it, or export the cube again.")
        return value

    def integer(self, key: str, default: str | None = None) -> int:
        """Return a field, or `default`, as a whole number."""
        if not re.fullmatch(r"[0-9]{1,18}", text := self.text(key, default)):
            raise self.error(key, "a whole number")
        return int(text)

    def numbers(self, key: str, exponent: int = 0) -> Floats:
        """Return a list times 10**exponent."""
        try:
            words = re.findall(r"""[^,;\s"']+""", re.sub(r"(?i)nm\b|^none$", "", self.text(key, "")))
            return scaled(words, exponent)
        except (ArithmeticError, ValueError):
            raise self.error(key, "a list of numbers") from None

    def per_band(self, key: str, bands: int, exponent: int = 0) -> tuple[float, ...]:
        """Return a finite number for each band, or nothing. A single one holds for all."""
        if not (listed := self.numbers(key, exponent)).size:
            return ()
        listed = np.repeat(listed, bands) if listed.size == 1 else listed
        return tuple(checked_per_band(self.path, f"'{key}'", listed, bands).tolist())

    def spectral_axis(self, bands: int, own: bool) -> tuple[Floats, tuple[float, ...]]:
        """Return the wavelengths in nm, NaN where the header gives none, and the bands' widths, if any."""
        listed, unit = self.numbers("wavelength"), self.text("wavelength units", "")
        if not listed.size:
            named_nm = from_names(self.text("band names", "").rstrip(", ").split(","))
            listed = np.array(named_nm if len(named_nm) == bands else [np.nan] * bands)
            return listed, self._fwhm_nm(bands, None)
        exponent = 0 if own and unit == "Nanometers" else exponent_to_nm(listed, unit)
        title = self.text("z plot titles", "").partition(",")[0]
        if exponent is None or (unit.casefold() in ("", "unknown") and _NO_LENGTH.search(title)):
            return np.full(listed.size, np.nan), ()
        return self.numbers("wavelength", exponent), self._fwhm_nm(bands, exponent)

    def scaling(self, bands: int) -> Scaling:
        """Return how the stored numbers stand for measurements."""
        for key in ("data ignore value", "reflectance scale factor"):
            if self.numbers(key).size > 1:
                raise self.error(key, "one number")
        kind = "data reflectance" if any(self.numbers(key).size for key in _REFLECTANCE_KEYS[:2]) else "data"
        divisor = float(next(iter(self.numbers("reflectance scale factor")), 1))
        if not 0 < divisor < np.inf:
            raise self.error("reflectance scale factor", "a positive number")
        return Scaling(
            tuple(self.numbers("data ignore value").tolist()),
            self.per_band(f"{kind} gain values", bands),
            self.per_band(f"{kind} offset values", bands),
            divisor,
        )

    @property
    def states_reflectance(self) -> bool:
        return any(self.numbers(key).size for key in _REFLECTANCE_KEYS)

    def error(self, key: str, expected: str) -> InputError:
        """Return the error for a field that is not what is `expected`."""
        return InputError(f"{self.path}: '{key} = {self.text(key)[:60]}' is not {expected}. Correct it.")

    def _fwhm_nm(self, bands: int, exponent: int | None) -> tuple[float, ...]:
        """Widths change no value, so a list that does not fit is no reason to refuse the cube."""
        with suppress(InputError):
            if (widths := np.array(self.per_band("fwhm", bands))).any() and (widths >= 0).all():
                return self.per_band(
                    "fwhm", bands, 3 * bool(widths.max() < 0.1) if exponent is None else exponent
                )
        return ()

    def _parse(self, text: str) -> dict[str, str]:
        fields = {}
        text = re.sub(r"=[ \t]*\n\s*\{", "= {", text)  # A list may start on the line after its key.
        lines = (line.strip() for line in text.split("\n") if not line.lstrip().startswith(";"))
        for line in lines:
            name, _, value = line.partition("=")
            key, parts = " ".join(name.casefold().replace("_", " ").split()), [value.strip()]
            depth = value.count("{") - value.count("}") if parts[0].startswith("{") else 0
            while depth > 0:
                if (more := next(lines, None)) is None:
                    raise InputError(f"{self.path}: the brace after '{key}' is never closed. Close it.")
                parts.append(more)
                depth += more.count("{") - more.count("}")
            value = " ".join(parts)
            inner = value[1 : value.rfind("}")] if value.startswith("{") else value.partition(";")[0]
            fields[key] = inner.strip()
        return fields
