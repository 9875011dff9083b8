"""Meadowlark D3040 and D3050 retarder controllers, tuned from a table of voltages."""

import threading
from collections.abc import Iterable, Mapping

from palmlab.core.errors import DeviceError
from palmlab.devices import TunableFilter, Tuning
from palmlab_drivers.filters.voltage_table import VoltageTable
from palmlab_drivers.transports.dialogue import Dialogue, Query, Syntax, twice
from palmlab_drivers.transports.wire import Wire

CHANNELS = (1, 2, 3, 4)
MAX_VOLTS = 10.0
_D5020_PRODUCT_ID = 0x139C
_VERSION = Query("ver:?", ("ver:{any}",))
_LEVELS = Query("ldd:?", ("ldd:{c1},{c2},{c3},{c4}",))
_TEMPERATURE = Query("tmp:?", ("tmp:{code}",))


def voltage_code(volts: float) -> int:
    """Return the controller's 16-bit number for a voltage."""
    return int(volts * 6553.5)


def refuse_d5020(port: str, usb_product_id: int | None) -> None:
    """Raise `DeviceError` for a D5020, which its version reply does not give away."""
    if usb_product_id == _D5020_PRODUCT_ID:
        raise DeviceError(
            f"{port} has the USB product id of a D5020, which would turn this driver's numbers into 6.55 "
            "times the voltage.",
            "Use a D3040 or D3050. If this is one, connect it by RS-232.",
        )


class D30x0Filter(TunableFilter):
    """`reads_temperature` is off by default: what a controller with no sensor answers is not known."""

    def __init__(
        self,
        wire: Wire,
        table: VoltageTable,
        settling_s: float,
        reads_temperature: bool = False,
        reply_end: str = "\r\n",
    ) -> None:
        self._wire = wire
        self._table = table
        self._reads_temperature = reads_temperature
        self._dialogue = Dialogue(wire, Syntax("\r", reply_end), (_VERSION, _LEVELS))
        self._dialogue.start()
        version = twice(lambda: self._dialogue.ask(_VERSION)).text[4:].strip()
        if table.simulated and "SIMULATED" not in version:
            raise DeviceError(
                f"{wire.name} is real hardware, and the simulator's voltages mean nothing to it.",
                "Give the filter's own table as filter.voltage_table.",
            )
        # A channel that was left following the external input would still confirm each voltage. No query
        # reads this back, so it is sent twice.
        twice(lambda: self._dialogue.ask(_LEVELS, ["extin:0"] * 2))
        self.identity = f"Meadowlark D30x0, {version}"
        self.range_nm = (table.wavelengths_nm[0], table.wavelengths_nm[-1])
        self.settling_s = settling_s
        digits = min(sum(len(str(voltage_code(level))) for level in row) for row in table.volts)
        least_bytes = len("ld:1,\r") * len(table.channels) + len("ldd:?\rldd:,,,\r\n") + 2 * digits
        self.wire_s = least_bytes * wire.timing.byte_s + len(table.channels) * wire.timing.command_gap_s

    def check_range(self, wavelengths_nm: Iterable[float]) -> None:
        wavelengths_nm = list(wavelengths_nm)
        super().check_range(wavelengths_nm)
        for wavelength_nm in wavelengths_nm:
            self._table.volts_at(wavelength_nm)

    def start_tuning(self, wavelength_nm: float, cancel: threading.Event | None = None) -> Tuning:
        self.check_range([wavelength_nm])
        return twice(lambda: self._tune(wavelength_nm, cancel))

    def temperatures_c(self) -> Mapping[str, float]:
        if not self._reads_temperature:
            return {}
        celsius = self._dialogue.ask_briefly(_TEMPERATURE).numbers["code"] * 500 / 65535 - 273.15
        if not -50 < celsius < 150:
            raise DeviceError(
                f"{self._wire.name} reads {celsius:.0f} °C, so it has no working sensor.",
                "Remove filter.reads_temperature from the rig file.",
            )
        return {"filter": celsius}

    def close(self) -> None:
        self._wire.close()

    def _tune(self, wavelength_nm: float, cancel: threading.Event | None) -> Tuning:
        volts = zip(self._table.channels, self._table.volts_at(wavelength_nm), strict=True)
        codes = {channel: voltage_code(level) for channel, level in volts}
        # Set with `ld` and read with `ldd`: if a set is answered by its own text, that confirms nothing.
        reply = self._dialogue.ask(_LEVELS, [f"ld:{n},{code}" for n, code in codes.items()], cancel)
        for channel, code in codes.items():
            if reply.numbers[f"c{channel}"] != code:
                raise DeviceError(
                    f"{self._wire.name} did not confirm {wavelength_nm:g} nm: channel {channel} was set to "
                    f"{code}, and it reports {reply.text!r}.",
                    "Check its cable, or set filter.command_gap_s.",
                )
        return Tuning(wavelength_nm, self._wire.clock.now_s())
