"""A CRi VariSpec filter: the commands that tune it and report on it."""

from dataclasses import dataclass
from typing import Literal

from palmlab_simulators.firmware.base import Firmware, MoveFilter, number

_SYNTAX, _READ_ONLY, _NOT_INITIALISED, _OUT_OF_RANGE = 1, 2, 4, 12


@dataclass(frozen=True)
class VariSpecQuirks:
    """Where the manual is silent or contradicts itself, and the state that the unit was left in."""

    range_nm: tuple[float, float] = (650.0, 1100.0)
    after_bad_wavelength: Literal["old", "star"] = "star"
    lower_case: bool = False
    temperature_decimals: int = 1
    reply_mode: Literal[0, 1, 2] = 0
    initialised: bool = True


class VariSpecFirmware(Firmware):
    echoes = True

    def __init__(self, move_filter: MoveFilter, quirks: VariSpecQuirks | None = None) -> None:
        self._move_filter = move_filter
        self._quirks = quirks = quirks or VariSpecQuirks()
        self._wavelength = f"{quirks.range_nm[0]:7.2f}"
        self._settings = {"B": int(quirks.reply_mode), "G": 1, "I": int(quirks.initialised), "R": 0}

    def execute(self, command: str) -> str:
        letter, argument = command[:1].upper(), command[1:].strip(" ")
        if not command:
            return ""
        if argument == "?":
            return self._report(letter)
        error = self._set(letter, number(argument))
        if error:
            self._settings["R"] = error
        return self._report(letter) if self._settings["B"] == 2 and not error else ""

    def _set(self, letter: str, value: float | None) -> int:
        if letter in ("V", "Y"):
            return _READ_ONLY
        if value is None or letter not in ("W", *self._settings):
            return _SYNTAX
        if letter == "W":
            return self._tune(round(value, 2))
        if letter == "R":
            self._settings["R"] = 0
        elif letter != "I" or value == 1:
            self._settings[letter] = int(value)
        return 0

    def _tune(self, wavelength_nm: float) -> int:
        if not self._settings["I"]:
            return _NOT_INITIALISED
        if not self._quirks.range_nm[0] <= wavelength_nm <= self._quirks.range_nm[1]:
            if self._quirks.after_bad_wavelength == "star":
                self._wavelength = "      *"
            return _OUT_OF_RANGE
        self._wavelength = f"{wavelength_nm:7.2f}"
        self._move_filter(wavelength_nm)
        return 0

    def _report(self, letter: str) -> str:
        low_nm, high_nm = self._quirks.range_nm
        values = {name: f"{value:6d}" for name, value in self._settings.items()} | {
            "W": self._wavelength,
            "V": f"   137  {low_nm:.2f}  {high_nm:.2f} SIMULATED",
            "Y": f"{25:7.{self._quirks.temperature_decimals}f}",
        }
        if letter not in values:
            self._settings["R"] = _SYNTAX
            return ""
        if self._settings["B"] == 1:
            return values[letter].strip() + "\r"
        return (
            (letter.lower() if letter == "V" or self._quirks.lower_case else letter) + values[letter] + "\r"
        )
