"""The text header of an ENVI cube.

Spectral Python's reader is not used for it: that one fails on a header that is not in the system's
encoding, as Cubert's is not, on a blank line in a list, and on a missing byte order.
"""

import re
from decimal import Decimal
from pathlib import Path

import numpy as np

from palmlab.core.arrays import Floats
from palmlab.core.errors import InputError

MAX_HEADER_BYTES = 2**22

_UNIT_EXPONENTS = {"mm": 6, "millimeter": 6, "cm": 7, "centimeter": 7, "m": 9, "meter": 9, "angstrom": -1}
_NM_OR_UM = re.compile(r"|unknown|<?unspecified>?|nm|nano.*|um|micro.*|[^\x00-\x7f]+m")
_MAX_MICROMETRES = 100


class Header:
    """The fields of a header. Reading a missing or malformed one raises `InputError`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as file:
            content = file.read(MAX_HEADER_BYTES + 1)
        if not re.match(rb"\W*ENVI", content, re.IGNORECASE):
            raise InputError(f"{path} is not an ENVI header: its first word is not ENVI. Name another file.")
        if len(content) > MAX_HEADER_BYTES:
            raise InputError(f"{path} is over the limit of 4 MiB for a header. Remove what is not needed.")
        self._fields = self._parse(content.decode(errors="replace"))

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
        """Return a list times 10**exponent, worked in decimal so that 0.454 µm is exactly 454 nm."""
        items = self.text(key, "").replace(",", " ").split()
        try:
            return np.array([float(Decimal(item).scaleb(exponent)) for item in items])
        except (ArithmeticError, ValueError):
            raise self.error(key, "a list of numbers") from None

    def wavelengths_nm(self, bands: int, own: bool) -> Floats:
        """Return the wavelengths; NaN where the header gives none, or something that is no length."""
        listed = self.numbers("wavelength")
        unit = self.text("wavelength units", "").casefold().replace("metre", "meter").removesuffix("s")
        if not listed.size:
            return np.full(bands, np.nan)
        if own and unit == "nanometer":
            return listed
        if unit in _UNIT_EXPONENTS:
            return self.numbers("wavelength", _UNIT_EXPONENTS[unit])
        counts_bands = bands > 1 and listed[0] in (0, 1) and (np.diff(listed) == 1).all()
        if counts_bands or not _NM_OR_UM.fullmatch(unit):
            return np.full(listed.size, np.nan)
        # Headers mix up these two units, but no imager works below 100 nm or above 100 µm.
        return listed if (listed >= _MAX_MICROMETRES).any() else self.numbers("wavelength", 3)

    def error(self, key: str, expected: str) -> InputError:
        """Return the error for a field that is not what is `expected`."""
        return InputError(f"{self.path}: '{key} = {self.text(key)[:60]}' is not {expected}. Correct it.")

    def _parse(self, text: str) -> dict[str, str]:
        fields = {}
        lines = (line.strip() for line in text.splitlines() if not line.lstrip().startswith(";"))
        for line in lines:
            name, _, value = line.partition("=")
            key, parts = " ".join(name.casefold().split()), [value.strip()]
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
