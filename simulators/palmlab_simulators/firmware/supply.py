"""A SCPI power supply with the lamps on its output."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from palmlab_simulators.firmware.base import Firmware


@dataclass(frozen=True)
class SupplyQuirks:
    answers_in_words: bool = False
    tripped: bool = False  # Its protection holds the output off.
    needs_remote: bool = False  # It refuses every command until SYST:REM.


class SupplyFirmware(Firmware):
    command_end = "\n"

    def __init__(self, switch_lamp: Callable[[bool], None], quirks: SupplyQuirks | None = None) -> None:
        self._switch_lamp = switch_lamp
        self._quirks = quirks or SupplyQuirks()
        self._errors: list[str] = []
        self.on = False
        self.remote = not self._quirks.needs_remote
        switch_lamp(False)

    def execute(self, command: str) -> str:
        command = command.strip().upper()
        if command == "SYST:REM":
            self.remote = True
            return ""
        if not self.remote:
            self._errors.append('-221,"Settings conflict"')
            return ""
        if command == "*IDN?":
            return "palmlab,SIMULATED supply,0,1\n"
        if command == "OUTP?":
            return (("OFF", "ON") if self._quirks.answers_in_words else ("0", "1"))[self.on] + "\n"
        if command == "SYST:ERR?":
            return (self._errors.pop(0) if self._errors else '0,"No error"') + "\n"
        if command == "*CLS":
            self._errors.clear()
        elif found := re.fullmatch(r"OUTP (ON|OFF|1|0)", command):
            self.on = found[1] in ("ON", "1") and not self._quirks.tripped
            self._switch_lamp(self.on)
        elif not re.fullmatch(r"(VOLT|CURR) [0-9.]+", command):
            self._errors.append('-113,"Undefined header"')
        return ""
