"""Reading the owner's table of wavelengths and voltages."""

from pathlib import Path

from palmlab.core.errors import InputError
from palmlab.storage.tables import NANOMETRES, Row, read_table
from palmlab_drivers.filters.d30x0 import CHANNELS, MAX_VOLTS, voltage_code
from palmlab_drivers.filters.voltage_table import VoltageTable

MAX_ROWS = 100_000
_WAVELENGTHS_NM = (100, 3000)
_VOLTS = {"v": 0, "volt": 0, "vrms": 0, "mv": -3, "millivolt": -3, "mvrms": -3}


def read_voltage_table(path: Path, interpolate: bool = False) -> VoltageTable:
    """Columns `wavelength_nm` and `v1` to `v4`. A channel whose column is empty is left alone.

    Every heading is required, since a misspelt one would leave its cell at the wrong voltage.
    """
    units = {"wavelength_nm": NANOMETRES} | {f"v{channel}": _VOLTS for channel in CHANNELS}
    rows = read_table(path, required=list(units), units=units)
    if len(rows) > MAX_ROWS:
        raise InputError(f"{path} is over the limit of {MAX_ROWS:,} rows.", "Keep fewer wavelengths.")
    channels = tuple(channel for channel in CHANNELS if any(row.has(f"v{channel}") for row in rows))
    if not channels:
        raise InputError(f"{path} has no voltages.", "Fill it in from the filter's factory calibration.")
    volts_at: dict[float, tuple[float, ...]] = {}
    wavelength_of: dict[tuple[int, ...], float] = {}
    for row in rows:
        wavelength_nm = row.number("wavelength_nm", _WAVELENGTHS_NM)
        volts = tuple(_volts(row, channel) for channel in channels)
        if not _WAVELENGTHS_NM[0] <= wavelength_nm <= _WAVELENGTHS_NM[1]:
            raise row.error(f"{wavelength_nm:g} is not a wavelength in nanometres.", "Convert it.")
        if volts_at.setdefault(wavelength_nm, volts) != volts:
            raise row.error(f"{wavelength_nm:g} nm already has other voltages.", "Remove one of its rows.")
        other_nm = wavelength_of.setdefault(tuple(map(voltage_code, volts)), wavelength_nm)
        if other_nm != wavelength_nm:
            raise row.error(
                f"{wavelength_nm:g} nm has the voltages of {other_nm:g} nm.", "Correct one of them."
            )
    wavelengths_nm = tuple(sorted(volts_at))
    return VoltageTable(wavelengths_nm, channels, tuple(volts_at[nm] for nm in wavelengths_nm), interpolate)


def _volts(row: Row, channel: int) -> float:
    volts = row.number(f"v{channel}", (0, MAX_VOLTS))
    if not 0 <= volts <= MAX_VOLTS:
        raise row.error(
            f"v{channel} is {volts:g}; the controller gives 0 to {MAX_VOLTS:g} V.", "Write volts."
        )
    return volts
