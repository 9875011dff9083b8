"""Queries and replies kept in step, so that a late reply never answers a later query.

No instrument here numbers its replies, and no wait proves that a missing one will not still come.
But replies come in order. So after a failure the same query is repeated until one reply of its kind
arrives, which leaves only more of that kind on the way. Then a query of another kind is sent once:
its reply is behind them all, and the line is empty. This is the alternating-bit protocol.
"""

import logging
import threading
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from palmlab.core.errors import DeviceDisconnected, DeviceError, DeviceTimeout, SettingError
from palmlab_drivers.transports.replies import Reply, match, tidy
from palmlab_drivers.transports.wire import Wire

T = TypeVar("T")
_BRIEF_S = 0.15
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Query:
    """A command that is answered."""

    command: str
    replies: tuple[str, ...]  # Templates, of which one must fit.

    def parse(self, text: str) -> Reply | None:
        """Return the reply that `text` is, or None if no template fits it."""
        return next(filter(None, (match(template, text) for template in self.replies)), None)


@dataclass(frozen=True)
class Syntax:
    """How a device ends its lines, echoes and refuses."""

    command_end: str
    reply_end: str
    errors: tuple[str, ...] = ()  # A line that contains one of these is a refusal.
    answers_every_command: bool = False
    echoes: bool = False


class Dialogue:
    """`markers` are two harmless queries whose replies cannot be taken for each other."""

    def __init__(self, wire: Wire, syntax: Syntax, markers: tuple[Query, Query]) -> None:
        self.wire = wire
        self._syntax = syntax
        self._markers = markers

    def start(self, setup: Sequence[str] = (), timeout_s: float | None = None) -> None:
        """Get in step with a device in an unknown state. `setup` may be what makes its replies readable."""
        first, second = self._markers
        marker = second if self.wire.unanswered == second.command else first

        def greet() -> None:
            self.wire.drain()
            self._exchange(marker, setup, None, timeout_s)

        # Half a command left in the device by another program spoils the first try.
        twice(greet)
        # The reply may have been to whoever had the port before, with ours still to come.
        self.wire.unanswered = marker.command

    def ask(self, query: Query, after: Sequence[str] = (), cancel: threading.Event | None = None) -> Reply:
        """Send the commands `after`, then the query. Their own replies must not look like the query's."""
        self._get_in_step(cancel)
        return self._exchange(query, after, cancel)

    def ask_briefly(self, query: Query) -> Reply:
        """For a reading that can be done without, and must not hold up a cancel."""
        self._get_in_step(None)
        return self._exchange(query, (), None, _BRIEF_S)

    def send(self, command: str, cancel: threading.Event | None = None) -> None:
        """Send whether or not the dialogue is in step. Nothing is confirmed."""
        self.wire.send((command + self._syntax.command_end).encode("ascii"), cancel)

    def _get_in_step(self, cancel: threading.Event | None) -> None:
        if not self.wire.unanswered:
            return
        self.wire.drain(cancel)
        first, second = self._markers
        orders = {first.command: (first, second), second.command: (second, first)}
        # After any other query, which the device may never answer, a marker is of another kind already.
        for query in orders.get(self.wire.unanswered, (first,)):
            self._exchange(query, (), cancel, heed_errors=False)

    def _exchange(
        self,
        query: Query,
        commands: Sequence[str],
        cancel: threading.Event | None,
        timeout_s: float | None = None,
        heed_errors: bool = True,
    ) -> Reply:
        self.wire.unanswered = query.command
        syntax = self._syntax
        errors = syntax.errors if heed_errors else ()
        listen = partial(_Listener, self.wire, timeout_s or self.wire.timing.timeout_s, errors, cancel)
        for command in commands:
            self.send(command, cancel)
            if syntax.answers_every_command:
                listen(command).line(syntax.reply_end)
        self.send(query.command, cancel)
        listener = listen(query.command)
        if syntax.echoes:
            listener.line(query.command + syntax.command_end)
        while True:
            text = listener.line(syntax.reply_end)
            if text != query.command and (reply := query.parse(text)):
                self.wire.unanswered = None
                return reply


class _Listener:
    """The lines that follow one command, under one deadline."""

    def __init__(
        self,
        wire: Wire,
        timeout_s: float,
        errors: Sequence[str],
        cancel: threading.Event | None,
        command: str,
    ) -> None:
        self._wire, self._errors, self._cancel = wire, errors, cancel
        self._deadline_s = wire.clock.now_s() + timeout_s
        self._silence = f"{wire.name} did not answer {command!r} within {timeout_s:g} s."
        self._heard: deque[str] = deque(maxlen=3)

    def line(self, end: str) -> str:
        wire, ending = self._wire, end.encode("ascii")
        # A device that never stops sending lines must not outlast the deadline.
        overdue = self._heard and wire.clock.now_s() >= self._deadline_s and ending not in wire.unfinished
        line = None if overdue else wire.read_line(ending, self._deadline_s, self._cancel)
        if line is None:
            raise self._timeout()
        text = tidy(line)
        if any(error.lower() in text.lower() for error in self._errors):
            raise DeviceError(
                f"{wire.name} refused a command, saying {text!r}.",
                "Look that up in its manual, and check the commands in the rig file.",
            )
        self._heard.append(text)
        return text

    def _timeout(self) -> DeviceTimeout:
        if said := " | ".join(filter(None, [*self._heard, tidy(self._wire.unfinished)])):
            remedy = "Check the driver, baud rate, line endings and reply patterns in the rig file."
            return DeviceTimeout(f"{self._silence} It sent {said[-120:]!r}.", remedy)
        return DeviceTimeout(self._silence, "Check its power and cable, and the rig file's port and baud.")


def require_sendable(settings: Mapping[str, object]) -> None:
    """Raise `SettingError` unless an owner's commands and line endings can be sent as typed."""
    for key, value in settings.items():
        texts = value if isinstance(value, tuple) else (value,)
        if not all(text.isascii() for text in texts if isinstance(text, str)):
            raise SettingError(f"{key} has a character that is not ASCII.", "Type it with plain characters.")
        if key.endswith("_end") and "\\" in str(value):
            raise SettingError(f"{key} has a backslash in it.", 'Write it in double quotes, as "\\r".')


def twice(attempt: Callable[[], T]) -> T:
    """Try again once, so that a single glitch does not cost a volunteer another sweep."""
    try:
        return attempt()
    except DeviceDisconnected:
        raise
    except DeviceError as error:
        _log.info("Trying again: %s", error)
        return attempt()
