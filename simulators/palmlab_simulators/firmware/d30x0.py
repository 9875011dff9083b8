"""A Meadowlark D30x0 controller, driving made-up cells."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from palmlab_simulators.firmware.base import Firmware, MoveFilter

_FULL_CODE = 65535
_FULL_VOLTS = 10.0


class Cells:
    """Four cells whose passband follows their mean voltage. No real filter behaves like this."""

    def __init__(self, wavelengths_nm: Sequence[float]) -> None:
        self.wavelengths_nm = tuple(sorted(wavelengths_nm))
        self._codes = min(900, _FULL_CODE // len(wavelengths_nm)) * np.arange(len(wavelengths_nm))
        self._passbands_nm = np.array(self.wavelengths_nm)

    def volts(self) -> tuple[tuple[float, ...], ...]:
        """A row for each wavelength, in the middle of a converter step."""
        return tuple(((code + 0.5) * _FULL_VOLTS / _FULL_CODE,) * 4 for code in self._codes.tolist())

    def passband_nm(self, codes: Sequence[int]) -> float:
        return float(np.interp(sum(codes) / len(codes), self._codes, self._passbands_nm))


@dataclass(frozen=True)
class D30x0Quirks:
    """What is not known of the real controller."""

    set_reply: Literal["none", "echo", "ok", "empty"] = "echo"
    bad_command_reply: Literal["none", "error"] = "none"
    out_of_range: Literal["ignore", "clamp"] = "ignore"
    zero_padding: bool = False
    temperature_sensor: Literal["fitted", "silent", "zero"] = "fitted"
    external_input: int = 0  # The channels that were left following that input; bit 0 is channel 1.


class D30x0Firmware(Firmware):
    def __init__(self, move_filter: MoveFilter, cells: Cells, quirks: D30x0Quirks | None = None) -> None:
        self._move_filter = move_filter
        self._cells = cells
        self._quirks = quirks or D30x0Quirks()
        self._codes = [0, 0, 0, 0]
        self._external = self._quirks.external_input

    def execute(self, command: str) -> str:
        line = self._answer(command)
        return "" if line is None else line + "\r\n"

    def _answer(self, command: str) -> str | None:
        if command == "ver:?":
            return "ver:SIMULATED"
        if command == "ldd:?":
            return "ldd:" + ",".join(map(self._digits, self._codes))
        if command == "tmp:?":
            replies = {"fitted": f"tmp:{self._digits(39079)}", "zero": "tmp:0", "silent": None}
            return replies[self._quirks.temperature_sensor]
        if found := re.fullmatch(r"ld:([1-4]),\?", command):
            return f"ld:{found[1]},{self._digits(self._codes[int(found[1]) - 1])}"
        if found := re.fullmatch(r"ld:([1-4]),([0-9]{1,9})", command):
            return self._set(command, {int(found[1]) - 1: int(found[2])})
        if found := re.fullmatch("ldd:" + ",".join(["([0-9]{1,9})"] * 4), command):
            return self._set(command, dict(enumerate(map(int, found.groups()))))
        if found := re.fullmatch("extin:([0-9]{1,2})", command):
            self._external = int(found[1])
            return self._set_reply(command)
        return "error" if self._quirks.bad_command_reply == "error" else None

    def _set(self, command: str, codes: dict[int, int]) -> str | None:
        for index, code in codes.items():
            if code <= _FULL_CODE or self._quirks.out_of_range == "clamp":
                self._codes[index] = min(code, _FULL_CODE)
        driven = [0 if self._external >> index & 1 else code for index, code in enumerate(self._codes)]
        self._move_filter(self._cells.passband_nm(driven))
        return self._set_reply(command)

    def _set_reply(self, command: str) -> str | None:
        return {"none": None, "echo": command, "ok": "ok", "empty": ""}[self._quirks.set_reply]

    def _digits(self, code: int) -> str:
        return f"{code:05d}" if self._quirks.zero_padding else str(code)
