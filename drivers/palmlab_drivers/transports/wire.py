"""One buffer and one set of deadlines over any port, so that no library's own line reading is relied on."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Protocol

from palmlab.core.clock import Clock
from palmlab.core.errors import Cancelled, DeviceDisconnected, DeviceError

POLL_S = 0.02
MAX_LINE_BYTES = 512
# A USB adapter holds bytes for up to 16 ms, where flushing the port does not reach them.
_QUIET_S = 0.04

Record = Callable[[str], None]  # Takes one line of a transcript.


class Port(Protocol):
    """A byte stream. Any exception from it means that it is gone."""

    def write(self, data: bytes) -> None: ...

    def read(self) -> bytes:
        """What has arrived, after waiting about `POLL_S` at most for a first byte."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class WireTiming:
    """How long a reply, a pause between commands and a byte take."""

    timeout_s: float = 1.0
    command_gap_s: float = 0.0  # For a device that loses commands sent back to back.
    byte_s: float = 0.0


class Wire:
    """`name` starts a sentence: "The filter on COM3"."""

    def __init__(
        self,
        port: Port,
        name: str,
        clock: Clock,
        timing: WireTiming | None = None,
        record: Record | None = None,
    ) -> None:
        self.name = name
        self.clock = clock
        self.timing = timing or WireTiming()
        # The last query, until its reply has come. Hand it to the wire that replaces this one: a device
        # may still send that reply after its port has been opened again.
        self.unanswered: str | None = None
        self._port = port
        self._record = record
        self._buffer = b""
        self._next_send_s = clock.now_s()

    @property
    def unfinished(self) -> bytes:
        """What has arrived since the last whole line."""
        return self._buffer

    def send(self, data: bytes, cancel: threading.Event | None = None) -> None:
        """Write after any pause that is owed. Raise `DeviceDisconnected` if the port is gone."""
        self.clock.wait_until(self._next_send_s, cancel)
        self._note("<-", data)
        with self._port_errors():
            self._port.write(data)
        if self.timing.command_gap_s:
            sending_s = len(data) * self.timing.byte_s
            self._next_send_s = self.clock.now_s() + sending_s + self.timing.command_gap_s

    def read_line(self, end: bytes, deadline_s: float, cancel: threading.Event | None = None) -> bytes | None:
        """The bytes before the next `end`, or None at the deadline. Part of a line is never returned."""
        while end not in self._buffer[: MAX_LINE_BYTES + len(end)]:
            if len(self._buffer) >= MAX_LINE_BYTES + len(end):
                raise DeviceError(
                    f"{self.name} sent over {MAX_LINE_BYTES} bytes with no end of line.",
                    "Check the baud rate and the line endings in the rig file.",
                )
            # Read before looking at the time: a computer that stalled may find the reply waiting.
            self._buffer += self._receive(cancel)
            if self.clock.now_s() >= deadline_s and end not in self._buffer:
                return None
        line, _, self._buffer = self._buffer.partition(end)
        return line

    def listen(self, wait_s: float, quiet_s: float, cancel: threading.Event | None = None) -> bytes:
        """Return the bytes that come within `wait_s`, or until a pause of `quiet_s` follows some."""
        heard, deadline_s = b"", self.clock.now_s() + wait_s
        until_s = deadline_s
        while self.clock.now_s() < until_s:
            if data := self._receive(cancel):
                heard, until_s = heard + data, min(self.clock.now_s(), deadline_s) + quiet_s
        return heard

    def drain(self, cancel: threading.Event | None = None) -> None:
        """Discard input until the line is quiet."""
        self._buffer = b""
        started_s = heard_s = self.clock.now_s()
        while self.clock.now_s() - heard_s < _QUIET_S:
            if self._receive(cancel):
                heard_s = self.clock.now_s()
            if heard_s - started_s > self.timing.timeout_s:
                raise DeviceError(
                    f"{self.name} keeps sending without being asked.",
                    "Check that the rig file names the right port and baud rate.",
                )

    def close(self) -> None:
        """Close the port. Safe to repeat, and if it is gone."""
        with suppress(Exception):
            self._port.close()

    def _receive(self, cancel: threading.Event | None) -> bytes:
        if cancel and cancel.is_set():
            raise Cancelled
        with self._port_errors():
            data = self._port.read()
        if data:
            self._note("->", data)
        return data

    @contextmanager
    def _port_errors(self) -> Iterator[None]:
        try:
            yield
        # A vanished port raises SerialException, OSError, termios.error, VisaIOError and more.
        except Exception as error:
            self._note("lost:", error)
            raise DeviceDisconnected(
                f"{self.name} is disconnected ({error}).",
                "Check its cable and power.",
            ) from error

    def _note(self, mark: str, what: object) -> None:
        if self._record:
            self._record(f"{self.clock.now_s():.4f} {self.name} {mark} {what!r}")
