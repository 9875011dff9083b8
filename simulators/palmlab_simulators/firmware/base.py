"""What every simulated instrument does with its input."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable

MoveFilter = Callable[[float], None]


class Firmware(ABC):
    command_end = "\r"
    echoes = False
    _command = ""

    def receive(self, data: bytes) -> bytes:
        output = []
        for character in data.decode("latin-1"):
            if self.echoes:
                output.append(character)
            if character == self.command_end:
                command, self._command = self._command, ""
                output.append(self.execute(command))
            else:
                self._command += character
        return "".join(output).encode("latin-1")

    @abstractmethod
    def execute(self, command: str) -> str:
        """Carry out one command, and return all that it makes the instrument send."""


def number(text: str) -> float | None:
    return float(text) if re.fullmatch(r"[0-9]{1,9}(\.[0-9]*)?", text.strip(" ")) else None
