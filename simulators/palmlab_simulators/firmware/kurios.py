"""A Thorlabs Kurios controller: the commands that tune it and report on it."""

from dataclasses import dataclass
from typing import Literal

from palmlab_simulators.firmware.base import Firmware, MoveFilter, number


@dataclass(frozen=True)
class KuriosQuirks:
    """What is not known of the real controller, and the state that it is in."""

    range_nm: tuple[float, float] = (420.0, 730.0)
    echo: bool = False
    return_before_prompt: bool = True
    line_separator: Literal["\r", "\n", "\r\n", " "] = "\r"
    out_of_range_reply: str = "CMD_OUT_OF_RANGE"  # Made up; "" for none.
    status: Literal[0, 1, 2] = 2


class KuriosFirmware(Firmware):
    def __init__(self, move_filter: MoveFilter, quirks: KuriosQuirks | None = None) -> None:
        self._move_filter = move_filter
        self._quirks = quirks = quirks or KuriosQuirks()
        self.echoes = quirks.echo
        self._wavelength_nm = quirks.range_nm[0]
        self._modes = {"OM": 1, "BW": 2}

    def execute(self, command: str) -> str:
        reply = self._answer(command)
        return reply + ("\r>" if reply or self._quirks.return_before_prompt else ">")

    def _answer(self, command: str) -> str:
        low_nm, high_nm = self._quirks.range_nm
        key, _, argument = command.partition("=")
        value = number(argument)
        if key == "WL" and value is not None:
            if not low_nm <= value <= high_nm:
                return self._quirks.out_of_range_reply
            self._wavelength_nm = value
            self._move_filter(value)
            return ""
        if key in self._modes and value is not None:
            self._modes[key] = int(value)
            return ""
        replies = {f"{name}?": f"{name}={mode}" for name, mode in self._modes.items()} | {
            "*IDN?": "THORLABS KURIOS-VB1 SN-SIMULATED HW1.0 FW1.0 CN-SIMULATED",
            "SP?": f"WLmax={high_nm:.3f}{self._quirks.line_separator}WLmin={low_nm:.3f}",
            "WL?": f"WL={self._wavelength_nm:.3f}",
            "ST?": f"ST={self._quirks.status}",
            "TP?": "TP=40.0",
        }
        return replies.get(command, "CMD_NOT_DEFINED")
