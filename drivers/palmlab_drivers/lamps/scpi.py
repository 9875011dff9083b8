"""A programmable supply that switches the lamps. It sets no voltage or current unless its owner says so."""

import logging
from dataclasses import dataclass

from palmlab.core.errors import DeviceError, DeviceTimeout, SettingError
from palmlab.devices import Lamp
from palmlab_drivers.settings import described
from palmlab_drivers.transports.dialogue import Dialogue, Query, Syntax, require_sendable, twice
from palmlab_drivers.transports.wire import Wire

_IDENTITY = Query("*IDN?", ("{any},{any},{any},{any}",))
_ERROR = Query("SYST:ERR?", ('{code},"{any}"',))
_STATES = {"0": False, "OFF": False, "1": True, "ON": True}
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ScpiCommands:
    """The defaults are SCPI's own OUTPut[:STATe]."""

    on: str = described("OUTP ON", "The command that lights the lamps.")
    off: str = described("OUTP OFF", "The command that puts them out.")
    query: str = described("OUTP?", "It must answer 0, 1, OFF or ON.")
    setup: tuple[str, ...] = described((), "Commands to send first of all, such as SYST:REM, one a line.")
    command_end: str = described("\n", "What ends each command.")
    reply_end: str = described("\n", "What ends each reply.")

    def __post_init__(self) -> None:
        if blank := [key for key, text in vars(self).items() if key != "setup" and not text.strip(" ")]:
            raise SettingError(f"These are blank: {', '.join(blank)}.", "Fill them in from the manual.")
        require_sendable(vars(self))


class ScpiLamp(Lamp):
    """Opening switches the lamps off, in case a crash left them on."""

    def __init__(self, wire: Wire, commands: ScpiCommands | None = None) -> None:
        self._wire = wire
        self._commands = commands = commands or ScpiCommands()
        self._state = Query(commands.query, tuple(_STATES))
        self._closed = False
        syntax = Syntax(commands.command_end, commands.reply_end)
        self._dialogue = Dialogue(wire, syntax, (_IDENTITY, self._state))
        try:
            # The setup goes first: some supplies refuse every command until they are in remote mode.
            self._dialogue.start([*commands.setup, commands.off])
        except DeviceTimeout as error:
            error.remedy += " If its manual asks for SYST:REM, put that in lamp.commands.setup."
            raise
        self.identity = twice(lambda: self._dialogue.ask(_IDENTITY)).text
        if commands.setup:
            self._set_up()
        self.switch(False)

    def switch(self, on: bool) -> None:
        try:
            twice(lambda: self._switch(on))
        except DeviceError as error:
            raise type(error)(
                error.cause, f"{error.remedy} The lamps may be on: switch them off by hand."
            ) from error

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        try:
            self.switch(False)
        except DeviceError as error:
            _log.error("%s", error)
        finally:
            self._wire.close()

    def _set_up(self) -> None:
        """Once more, now that older errors can be cleared, to learn whether it is accepted."""
        reply = self._dialogue.ask(_ERROR, ["*CLS", *self._commands.setup, self._commands.off])
        if reply.numbers["code"]:
            raise DeviceError(
                f"{self._wire.name} refused its setup, saying {reply.text!r}.",
                "Check lamp.commands.setup against its manual.",
            )

    def _switch(self, on: bool) -> None:
        command = self._commands.on if on else self._commands.off
        if not on:
            # At once: a supply whose replies are lost may still obey.
            self._dialogue.send(command)
        reply = self._dialogue.ask(self._state, [command])
        if _STATES[reply.text.upper()] != on:
            raise DeviceError(
                f"{self._wire.name} did not switch {'on' if on else 'off'}.",
                "Check its front panel for a tripped protection, and lamp.commands in the rig file.",
            )
