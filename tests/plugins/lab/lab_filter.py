"""A filter on a serial port, with a made-up protocol and a simulator of it."""

from palmlab.core.errors import DeviceError
from palmlab.devices import TunableFilter, Tuning
from palmlab_drivers.settings import FilterSettings, WiredSettings
from palmlab_drivers.transports.dialogue import Dialogue, Query, Syntax
from palmlab_simulators.firmware.base import Firmware

NAME = Query("NAME?", ("NAME {any}",))
WHERE = Query("NM?", ("NM {nm}",))


class LabFilterSettings(WiredSettings, FilterSettings):
    def open(self, host):
        return LabFilter(host.open_wire(), self.settling_s)

    def firmware(self, move):
        return LabFirmware(move)


class LabFilter(TunableFilter):
    range_nm = (420.0, 1100.0)

    def __init__(self, wire, settling_s):
        self.wire, self.settling_s = wire, settling_s
        self.dialogue = Dialogue(wire, Syntax("\r", "\r"), (NAME, WHERE))
        self.dialogue.start()
        self.identity = self.dialogue.ask(NAME).text.removeprefix("NAME ")

    def start_tuning(self, wavelength_nm, cancel=None):
        self.check_range([wavelength_nm])
        found_nm = self.dialogue.ask(WHERE, [f"GO {wavelength_nm:.2f}"], cancel).numbers["nm"]
        if abs(found_nm - wavelength_nm) > 0.01:
            raise DeviceError(f"{self.wire.name} stayed at {found_nm:g} nm.", "Check its cable.")
        return Tuning(found_nm, self.wire.clock.now_s())

    def close(self):
        self.wire.close()


class LabFirmware(Firmware):
    def __init__(self, move):
        self.move, self.wavelength_nm = move, 550.0

    def execute(self, command):
        if command.startswith("GO "):
            self.wavelength_nm = float(command[3:])
            self.move(self.wavelength_nm)
        return {"NAME?": "NAME Lab filter\r", "NM?": f"NM {self.wavelength_nm}\r"}.get(command, "")
