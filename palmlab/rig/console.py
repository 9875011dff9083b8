"""Trying a text filter's commands by hand, and saying how its profile would read the replies."""

import re
import threading
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, fields, replace
from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError

from palmlab.core.clock import RealClock
from palmlab.core.errors import DeviceError, InputError
from palmlab.rig.config import RigConfig
from palmlab.rig.connecting import Connector
from palmlab.rig.device_locks import hold_devices
from palmlab.rig.doctor import table_alone
from palmlab.rig.draft import RigDraft
from palmlab.rig.filter_settings import TextSettings
from palmlab.rig.form_fields import escape, unescape
from palmlab.rig.registry import FILTERS
from palmlab.rig.simulation import simulate
from palmlab_drivers.filters.profiles import Profile
from palmlab_drivers.settings import SIMULATED_PORTS, WiredSettings
from palmlab_drivers.transports import replies
from palmlab_drivers.transports.ports import is_serial, port_name
from palmlab_drivers.transports.wire import Record, Wire

_QUIET_S = 0.2
_EARLIER_S = 0.03
_MOST_LINES = 8
_PATTERNS = {  # By the query that each answers.
    "wavelength_query": "wavelength_replies",
    "identity_query": "identity_reply",
    "status_query": "status_reply",
    "range_query": "range_reply",
    "temperature_query": "temperature_reply",
}


@dataclass(frozen=True)
class Exchange:
    """The bytes of one line, of its answer, and of whatever had come unasked before it."""

    sent: bytes
    received: bytes
    earlier: bytes = b""


@dataclass(frozen=True)
class Reading:
    """One finding about an answer. `ok` is None where it is neither good nor bad."""

    ok: bool | None
    text: str


class Console:
    """Sends only what it is given. The port stays open between lines, since opening resets some devices."""

    def __init__(self, record: Record | None = None) -> None:
        self._record, self._opened, self._lock = record, ExitStack(), threading.Lock()
        self._open: tuple[RigConfig, Wire] | None = None

    def send(self, config: RigConfig, line: bytes, cancel: threading.Event | None = None) -> Exchange:
        """Send bytes to the filter of `port_alone`, and wait for its answer. Raise `PalmlabError`."""
        with self._lock:
            if not self._open or self._open[0] != config:
                self._close()
                with ExitStack() as stack:
                    hold_devices(config, stack)
                    clock = RealClock()
                    connector = Connector(config, clock, simulate(config, clock), self._record)
                    self._open, self._opened = (config, connector.open_filter_wire(stack)), stack.pop_all()
            wire = self._open[1]
            try:
                earlier = wire.listen(_EARLIER_S, _QUIET_S, cancel)
                wire.send(line, cancel)
                return Exchange(line, wire.listen(wire.timing.timeout_s, _QUIET_S, cancel), earlier)
            except DeviceError:
                self._close()
                raise

    def close(self) -> None:
        """Free the port. The next line opens it again."""
        with self._lock:
            self._close()

    def _close(self) -> None:
        self._open = None
        self._opened.close()


def has_console(draft: RigDraft) -> bool:
    """Return whether the draft's filter is driven from a profile."""
    return any(field.key == ("filter", "profile", "tune") for field in draft.fields("filter"))


def port_alone(draft: RigDraft) -> RigConfig:
    """Return a rig that has the filter's port, however unfinished its profile. Raise `InputError` if not."""
    driver, keys = draft.driver("filter"), WiredSettings.model_fields.keys() - {"simulated"}
    table = {key: value for key in keys if (value := draft.value(("filter", key))) is not None}
    port, lamp_port = str(table.get("port", "")).strip(), str(draft.value(("lamp", "port")) or "").strip()
    real = port.lower() not in SIMULATED_PORTS
    if not port or (driver == "text" and real and is_serial(port) and "baud" not in table):
        raise InputError("The console needs the port, and the baud rate of a serial one.", "Fill them in.")
    if real and port_name(port).casefold() == port_name(lamp_port).casefold():
        raise InputError(f"{port} is the lamps' supply, which only the lamp guard may switch.")
    table.setdefault("baud", FILTERS.model(driver).model_fields["baud"].default)
    try:
        wired = WiredSettings.model_validate(table, context={"folder": draft.rig_file.parent})
    except ValidationError:
        wrong = [mistake.plain for mistake in draft.mistakes("filter") if keys & set(mistake.key[1:2])]
        raise InputError(" ".join(wrong)) from None
    others = table_alone("simulator", draft.toml, draft.rig_file)
    return others.model_copy(update={"filter": TextSettings.model_construct(**vars(wired))})


def profile_so_far(draft: RigDraft) -> Profile:
    """Return the draft's profile, with its default for each setting that is blank or of the wrong type."""
    profile: Profile = FILTERS.model(draft.driver("filter")).model_fields["profile"].default
    for field in fields(Profile):
        if (value := draft.value(("filter", "profile", field.name))) is not None:
            with suppress(ValidationError):
                checked = _profiles().validate_python({field.name: value})
                profile = replace(profile, **{field.name: getattr(checked, field.name)})
    return profile


@cache
def _profiles() -> TypeAdapter[Profile]:
    return TypeAdapter(Profile)


def line_bytes(typed: str, profile: Profile) -> bytes:
    r"""Return what was typed, with \r and the like as characters, and then the profile's command end."""
    line = unescape(typed) + profile.command_end
    if not (typed + profile.command_end).isascii():
        raise InputError("That has a character that is not ASCII.", r"Write a byte as \xb0.")
    if not line:
        raise InputError("There is nothing to send.")
    return line.encode("latin-1")


def written(data: bytes) -> str:
    """Return bytes exactly, in printable characters."""
    return escape(data.decode("latin-1"))


def readings(exchange: Exchange, profile: Profile) -> Iterator[Reading]:
    """Yield how the driver would take this answer, and what to change where it could not."""
    sent, heard = exchange.sent.decode("latin-1"), exchange.received.decode("latin-1")
    asked = [query for query in _PATTERNS if getattr(profile, query) + profile.command_end == sent]
    if re.search(r"[^\t\r\n -~]", heard):
        yield Reading(False, "Some bytes are not text. Check the baud rate and the framing.")
    if heard.startswith(sent):
        heard = heard.removeprefix(sent)
        if not (profile.echoes or (profile.reply_end and profile.reply_end in sent)):
            yield Reading(False, "It repeats what it is sent, so tick Echoes.")
    elif heard and profile.echoes:
        yield Reading(False, "It did not repeat what it was sent, so untick Echoes.")
    if not heard:
        check = "the port, the baud rate and the command end."
        if not profile.command_end:
            yield Reading(False, "No reply. Command end is blank, so the filter may be waiting for more.")
        elif asked:
            yield Reading(False, f"No reply. Check {check}")
        else:
            yield Reading(None, f"No reply. If one is due, check {check}")
        return
    end = profile.reply_end
    if not end or end not in heard:
        end = "\r\n" if heard.endswith("\r\n") else heard.rstrip(" ")[-1:] or " "
        likely = f"It looks like {escape(end)}" if not end.isalnum() else "The reply seems to be cut short."
        yield Reading(
            False, f"Reply end is {'not in this reply' if profile.reply_end else 'blank'}. {likely}"
        )
    lines = [text for line in heard.split(end)[:-1] if (text := replies.tidy(line.encode("latin-1")))]
    for text in lines[:_MOST_LINES]:
        yield _read(text[:512], asked, profile)


def _read(text: str, asked: list[str], profile: Profile) -> Reading:
    if any(error and error.lower() in text.lower() for error in profile.errors):
        return Reading(False, f"“{text}” is a refusal.")
    findings = []
    for key in [_PATTERNS[query] for query in asked] or _PATTERNS.values():
        templates: Any = getattr(profile, key)
        for template in filter(None, [templates] if isinstance(templates, str) else templates):
            if replies.is_usable(template) and (reply := replies.match(template, text)):
                meaning = " and ".join(_meaning(*number, profile) for number in reply.numbers.items())
                if key == "wavelength_replies":
                    meaning = meaning or "a refusal"
                findings.append(f"{_label(key)} reads “{text}”" + (meaning and f" as {meaning}"))
                break
    if findings:
        return Reading(True, "; ".join(findings) + ".")
    if asked:
        return Reading(False, f"{_label(_PATTERNS[asked[0]])} does not fit “{text}”.")
    return Reading(None, f"No pattern reads “{text}”. The answer to a setting needs none.")


def _label(key: str) -> str:
    return key.replace("_", " ").capitalize()


def _meaning(name: str, number: float, profile: Profile) -> str:
    if name in ("nm", "min", "max") and profile.units_per_nm:
        return f"{number / profile.units_per_nm:g} nm"
    return f"{number:g} °C" if name == "c" else f"{name} {number:g}"
