"""Queries and replies kept in step, so that a late reply never answers a later query.

No instrument here numbers its replies, and no wait proves that a missing one will not still come.
But replies come in order. So after a failure the same query is repeated until one reply of its kind
arrives, which leaves only more of that kind on the way. Then a query of another kind is sent once:
its reply is behind them all, and the line is empty. This is the alternating-bit protocol.
"""

import logging
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from palmlab.core.errors import DeviceDisconnected, DeviceError, DeviceTimeout
from palmlab_drivers.transports.replies import Reply, match, tidy
from palmlab_drivers.transports.wire import Wire

T = TypeVar("T")
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Query:
    command: str
    replies: tuple[str, ...]  # Templates, of which one must fit.

    def parse(self, text: str) -> Reply | None:
        return next(filter(None, (match(template, text) for template in self.replies)), None)


@dataclass(frozen=True)
class Syntax:
    command_end: str
    reply_end: str
    errors: tuple[str, ...] = ()  # A line that contains one of these is a refusal.
    answers_every_command: bool = False


class Dialogue:
    """`markers` are two harmless queries whose replies cannot be taken for each other."""

    def __init__(self, wire: Wire, syntax: Syntax, markers: tuple[Query, Query]) -> None:
        self.wire = wire
        self._syntax = syntax
        self._markers = markers
        self._unanswered: Query | None = None

    def start(self, setup: Sequence[str] = (), timeout_s: float | None = None) -> None:
        """Get in step with a device in an unknown state. `setup` may be what makes its replies readable."""

        def greet() -> None:
            self.wire.drain()
            self._exchange(self._markers[0], setup, None, timeout_s)

        # Half a command left in the device by another program spoils the first try.
        twice(greet)
        # Replies to whoever had the port before may be among those just read.
        self._unanswered = self._markers[0]

    def ask(self, query: Query, after: Sequence[str] = (), cancel: threading.Event | None = None) -> Reply:
        """Send the commands `after`, then the query. Their own replies must not look like the query's."""
        if self._unanswered:
            self.wire.drain(cancel)
            repeated = self._unanswered
            other = next(marker for marker in self._markers if marker.command != repeated.command)
            for step in (repeated, other):
                self._exchange(step, (), cancel, heed_errors=False)
        return self._exchange(query, after, cancel)

    def send(self, command: str, cancel: threading.Event | None = None) -> None:
        """Send whether or not the dialogue is in step. Nothing is confirmed."""
        self.wire.send((command + self._syntax.command_end).encode("ascii"), cancel)

    def _exchange(
        self,
        query: Query,
        commands: Sequence[str],
        cancel: threading.Event | None,
        timeout_s: float | None = None,
        heed_errors: bool = True,
    ) -> Reply:
        self._unanswered = query
        timeout_s = timeout_s or self.wire.timing.timeout_s
        heard: list[str] = []
        for command in commands:
            self.send(command, cancel)
            if self._syntax.answers_every_command:
                self._read(Query(command, ("{any}",)), heard, timeout_s, cancel, heed_errors, echoed=None)
        self.send(query.command, cancel)
        reply = self._read(query, heard, timeout_s, cancel, heed_errors, tidy(query.command.encode("ascii")))
        self._unanswered = None
        return reply

    def _read(
        self,
        query: Query,
        heard: list[str],
        timeout_s: float,
        cancel: threading.Event | None,
        heed_errors: bool,
        echoed: str | None,
    ) -> Reply:
        wire, end = self.wire, self._syntax.reply_end.encode("ascii")
        deadline_s = wire.clock.now_s() + timeout_s
        while (line := wire.read_line(end, deadline_s, cancel)) is not None:
            text = tidy(line)
            if heed_errors and any(error.lower() in text.lower() for error in self._syntax.errors):
                raise DeviceError(
                    f"{wire.name} refused a command, saying {text!r}. Look that up in its manual, "
                    "and check the commands in the rig file."
                )
            if text != echoed and (reply := query.parse(text)):
                return reply
            heard.append(text)
            # A device that never stops sending lines must not outlast the deadline.
            if wire.clock.now_s() >= deadline_s and end not in wire.unfinished:
                break
        said = " | ".join(filter(None, [*heard[-3:], tidy(wire.unfinished)]))
        raise DeviceTimeout(
            f"{wire.name} did not answer {query.command!r} within {timeout_s:g} s. "
            + (
                f"It sent {said[-120:]!r}. Check the driver, baud rate and line endings in the rig file."
                if said
                else "Check its power and cable, and the port and baud rate in the rig file."
            )
        )


def unsendable(settings: Mapping[str, object]) -> str:
    """What is wrong with an owner's commands and line endings, if anything."""
    for key, value in settings.items():
        texts = value if isinstance(value, tuple) else (value,)
        if not all(text.isascii() for text in texts if isinstance(text, str)):
            return f"{key} has a character that is not ASCII. Type it again with plain characters."
        if key.endswith("_end") and "\\" in str(value):
            return f'{key} has a backslash in it. Write it in double quotes, as "\\r".'
    return ""


def twice(attempt: Callable[[], T]) -> T:
    """Try again once, so that a single glitch does not cost a volunteer another sweep."""
    try:
        return attempt()
    except DeviceDisconnected:
        raise
    except DeviceError as error:
        _log.info("Trying again: %s", error)
        return attempt()
