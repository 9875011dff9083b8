"""How another tool's stored numbers stand for measurements."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from palmlab.core.arrays import Array


@dataclass(frozen=True)
class Scaling:
    """measurement = (stored x gain + offset) / divisor, and NaN where any of `missing` is stored."""

    missing: tuple[float, ...] = ()
    gains: tuple[float, ...] = ()  # One for each band, or none.
    offsets: tuple[float, ...] = ()
    divisor: float = 1.0

    def dtype(self, stored: np.dtype[Any]) -> np.dtype[Any]:
        """Return the measurements' type: the stored one, or a real type that holds all of its values."""
        stored = stored.newbyteorder("=")
        return np.result_type(stored, np.float32) if self._scales or self._masks(stored) else stored

    def apply(self, stored: Array, band: int) -> Array:
        """Return the measurements that a band's stored values stand for."""
        values = stored.astype(self.dtype(stored.dtype))
        if self._scales:
            gain, offset = self.gains[band] if self.gains else 1, self.offsets[band] if self.offsets else 0
            with np.errstate(over="ignore"):  # As a missing value may, such as the lowest float32.
                values[:] = (stored.astype(np.float64) * gain + offset) / self.divisor
        for missing in self._masks(stored.dtype):
            values[_is_missing(stored, missing)] = np.nan
        return values

    @property
    def _scales(self) -> bool:
        return self.divisor != 1 or any(self.offsets) or any(gain != 1 for gain in self.gains)

    def _masks(self, stored: np.dtype[Any]) -> list[float]:
        """The missing values that this type can hold."""
        low, high = (-np.inf, np.inf) if stored.kind == "f" else (np.iinfo(stored).min, np.iinfo(stored).max)
        return [missing for missing in self.missing if low <= missing <= high]


def _is_missing(stored: Array, missing: float) -> Array:
    if stored.dtype.kind != "f":
        return np.asarray(stored == missing)
    if abs(missing) > 1e30:  # The end of the type's range, which headers round to a few digits.
        return np.asarray(stored.astype(np.float64) * np.sign(missing) >= abs(missing) * 0.999)
    return np.asarray(stored == stored.dtype.type(missing))
