"""The voltages that put a stack of liquid-crystal cells at each wavelength."""

from bisect import bisect_left
from dataclasses import dataclass

from palmlab.core.errors import InputError

SAME_NM = 1e-6


@dataclass(frozen=True)
class VoltageTable:
    """`volts` has a row for each of `wavelengths_nm`, which ascend, and a column for each of `channels`."""

    wavelengths_nm: tuple[float, ...]
    channels: tuple[int, ...]
    volts: tuple[tuple[float, ...], ...]
    # A cell's retardance wraps from one order to the next, and a voltage between two such rows passes
    # some other wavelength. Only the table's owner knows whether it has such a jump.
    interpolate: bool = False
    simulated: bool = False

    def volts_at(self, wavelength_nm: float) -> tuple[float, ...]:
        """The wavelength must lie within the table's range."""
        above = bisect_left(self.wavelengths_nm, wavelength_nm - SAME_NM)
        if self.wavelengths_nm[above] - wavelength_nm <= SAME_NM:
            return self.volts[above]
        low_nm, high_nm = self.wavelengths_nm[above - 1 : above + 1]
        if not self.interpolate:
            raise InputError(
                f"The filter's voltage table has no row for {wavelength_nm:g} nm.",
                f"Choose {low_nm:g} or {high_nm:g} nm, add the row, or set filter.interpolate if voltages "
                "vary smoothly.",
            )
        share = (wavelength_nm - low_nm) / (high_nm - low_nm)
        pairs = zip(self.volts[above - 1], self.volts[above], strict=True)
        return tuple(low + share * (high - low) for low, high in pairs)
