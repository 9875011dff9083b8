"""Each filter driver on its firmware simulator, and a port that plays back a script."""

from dataclasses import dataclass, replace

from palmlab.core.clock import FastClock
from palmlab.core.plan import PAPER_BANDS_NM
from palmlab.rig.config import load_rig_file
from palmlab.rig.install import example_rigs
from palmlab_drivers.filters.d30x0 import CHANNELS, D30x0Filter
from palmlab_drivers.filters.profiles import KURIOS, VARISPEC
from palmlab_drivers.filters.text import TextFilter
from palmlab_drivers.filters.voltage_table import VoltageTable
from palmlab_drivers.transports.wire import Wire, WireTiming
from palmlab_simulators.firmware.cable import Cable, InProcessPort
from palmlab_simulators.firmware.d30x0 import Cells, D30x0Firmware, D30x0Quirks
from palmlab_simulators.firmware.kurios import KuriosFirmware, KuriosQuirks
from palmlab_simulators.firmware.practice import PracticeFirmware, PracticeQuirks
from palmlab_simulators.firmware.varispec import VariSpecFirmware, VariSpecQuirks

CELLS = Cells(PAPER_BANDS_NM)
TABLE = VoltageTable(CELLS.wavelengths_nm, CHANNELS, CELLS.volts(), interpolate=True, simulated=True)
PRACTICE = load_rig_file(example_rigs()["simulated-text"]).filter.profile
DRIVERS = {
    "d30x0": D30x0Quirks(),
    "varispec": VariSpecQuirks(),
    "kurios": KuriosQuirks(),
    "text": PracticeQuirks(),
}
# Every plausible answer to what is not known of the real devices.
UNKNOWNS = {
    "d30x0": {
        "set_reply": ["none", "ok", "empty"],
        "bad_command_reply": ["error"],
        "out_of_range": ["clamp"],
        "zero_padding": [True],
    },
    "varispec": {
        "after_bad_wavelength": ["old"],
        "lower_case": [True],
        "temperature_decimals": [0, 2],
        "reply_mode": [1, 2],
    },
    "kurios": {
        "echo": [True],
        "return_before_prompt": [False],
        "line_separator": ["\n", "\r\n", " "],
        "out_of_range_reply": [""],
    },
    "text": {"busy_polls": [0, 5]},
}
VARIANTS = [(driver, {}) for driver in DRIVERS] + [
    (driver, {quirk: value})
    for driver, quirks in UNKNOWNS.items()
    for quirk, values in quirks.items()
    for value in values
]


def random_quirks(driver, random):
    return {
        quirk: random.choice(values) for quirk, values in UNKNOWNS[driver].items() if random.random() < 0.5
    }


def open_filter(driver, wire):
    if driver == "d30x0":
        return D30x0Filter(wire, TABLE, 0.1, reads_temperature=True)
    if driver == "text":
        return TextFilter(wire, PRACTICE, 0.1, (420, 1100))
    return TextFilter(wire, {"varispec": VARISPEC, "kurios": KURIOS}[driver], 0.1, reads_temperature=True)


class Bench:
    """`moves` is where the filter really went."""

    def __init__(self, driver, quirks=None, clock=None):
        self.driver, self.moves, self.clock = driver, [], clock or FastClock()
        quirks = replace(DRIVERS[driver], **(quirks or {}))
        if driver == "d30x0":
            firmware = D30x0Firmware(self.moves.append, CELLS, quirks)
        else:
            kind = {"varispec": VariSpecFirmware, "kurios": KuriosFirmware, "text": PracticeFirmware}[driver]
            firmware = kind(self.moves.append, quirks)
        self.cable = Cable(firmware, self.clock)
        self._last_wire = None

    def wire(self, port=None, **timing):
        wire = Wire(port or InProcessPort(self.cable), "The filter", self.clock, WireTiming(**timing))
        wire.unanswered, self._last_wire = (self._last_wire or wire).unanswered, wire
        return wire

    def open(self, port=None, **timing):
        return open_filter(self.driver, self.wire(port, **timing))


@dataclass
class ScriptedPort:
    """Expects exactly these commands, and gives these replies."""

    script: list

    def __post_init__(self):
        self.clock, self._waiting, self.written = FastClock(), b"", []
        self.wire = Wire(self, "The device", self.clock)

    def write(self, data):
        self.written.append(data)
        self._waiting += self.script[len(self.written) - 1][1]

    def read(self):
        data, self._waiting = self._waiting, b""
        self.clock.wait_until(self.clock.now_s() + (0 if data else 0.02))
        return data

    def close(self):
        pass

    def __enter__(self):
        return self

    def __exit__(self, *_):
        assert self.written == [command for command, _ in self.script]
        assert not self._waiting + self.wire.unfinished
