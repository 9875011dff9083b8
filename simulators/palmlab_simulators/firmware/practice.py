"""A filter with a made-up protocol, on which to practise writing a profile. It is no maker's product.

    PRACTICE TUNE 5500   ->  OK, or FAULT      (angstroms, 4200 to 11000)
    PRACTICE WHERE       ->  AT 5500
    PRACTICE WHO         ->  SIMULATED practice filter
    PRACTICE STATE       ->  STATE 1 while busy, then STATE 0

Commands end with LF and replies with CR LF. The passband starts to move only when it stops being busy.
"""

from dataclasses import dataclass

from palmlab_simulators.firmware.base import Firmware, MoveFilter, number


@dataclass(frozen=True)
class PracticeQuirks:
    echo: bool = False
    busy_polls: int = 1


class PracticeFirmware(Firmware):
    command_end = "\n"

    def __init__(self, move_filter: MoveFilter, quirks: PracticeQuirks | None = None) -> None:
        self._move_filter = move_filter
        self._quirks = quirks or PracticeQuirks()
        self.echoes = self._quirks.echo
        self._angstroms = 4200
        self._busy_polls = 0

    def execute(self, command: str) -> str:
        return self._answer(command) + "\r\n"

    def _answer(self, command: str) -> str:
        match command.split(" "):
            case ["PRACTICE", "TUNE", text] if 4200 <= (angstroms := number(text) or 0) <= 11000:
                self._angstroms = round(angstroms)
                self._set_busy(self._quirks.busy_polls)
                return "OK"
            case ["PRACTICE", "WHERE"]:
                return f"AT {self._angstroms}"
            case ["PRACTICE", "WHO"]:
                return "SIMULATED practice filter"
            case ["PRACTICE", "STATE"] if self._busy_polls:
                self._set_busy(self._busy_polls - 1)
                return "STATE 1"
            case ["PRACTICE", "STATE"]:
                return "STATE 0"
        return "FAULT"

    def _set_busy(self, polls: int) -> None:
        self._busy_polls = polls
        if not polls:
            self._move_filter(self._angstroms / 10)
