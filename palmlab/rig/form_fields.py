"""A table's settings as the fields of a form, made from its driver's model, with their values as typed."""

import math
import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

from pydantic import BaseModel

from palmlab.core.errors import SettingError
from palmlab.rig.config import CalibrationConfig, LampConfig, SweepConfig
from palmlab.rig.config_errors import Key
from palmlab.rig.registry import CAMERAS, FILTERS
from palmlab.rig.typed_toml import literal
from palmlab_drivers.filters.profiles import REQUIRED
from palmlab_drivers.transports.ports import is_serial, is_visa
from palmlab_drivers.transports.usbdrvd import usb_address

Kind = Literal[
    "flag", "choice", "port", "path", "ending", "text", "number", "numbers", "lines", "pairs", "toml"
]
DRIVEN = {"filter": FILTERS, "camera": CAMERAS, "lamp": None}
LAMP_DRIVERS = {"operator": "Lamps that a person switches.", "scpi": "Lamps on a programmable supply."}
_MODELS: dict[str, type[BaseModel]] = {
    "lamp": LampConfig,
    "sweep": SweepConfig,
    "calibration": CalibrationConfig,
}
# A first cube seldom needs these. Whatever a plug-in adds is taken to be needed.
_SELDOM = re.compile(
    r"visa_library|(setup_)?timeout_s|command_gap_s|reads_temperature|interpolate|answers_every_command"
    r"|tolerance_nm|status_.*|clear_error|(range|temperature)_(query|reply)|crop.*|readout_s|discard_frames"
    r"|board|roi.*|binning|(extended|em)_gain|fast|high_aligned|properties|rest_s|frames|longest_exposure_s"
)
_ESCAPES = {"\r": "\\r", "\n": "\\n", "\t": "\\t", "\\": "\\\\"}


def escape(text: str) -> str:
    r"""Return text with each control character written out, as \r or \x1b."""
    return re.sub(r"[\x00-\x1f\\\x7f-\xff]", lambda c: _ESCAPES.get(c[0], f"\\x{ord(c[0]):02x}"), text)


def unescape(text: str) -> str:
    r"""Undo `escape`. Any other backslash stays.

    >>> unescape(r"A\x1b\q\r")
    'A\x1b\\q\r'
    """
    plain = {written: character for character, written in _ESCAPES.items()}
    return re.sub(r"\\[rnt\\]|\\x[0-9a-fA-F]{2}", lambda e: plain.get(e[0]) or chr(int(e[0][2:], 16)), text)


@dataclass(frozen=True, eq=False)
class FormField:
    """One setting. A form holds it as text, which is empty where the setting is left out."""

    key: Key
    kind: Kind
    description: str
    default: Any
    required: bool
    seldom: bool
    choices: tuple[Any, ...] = ()

    @property
    def label(self) -> str:
        """The key in words, with its unit in brackets."""
        name = re.sub(r"(?<!per)_(s|nm|h|px)$", r" (\1)", self.key[-1]).replace("_", " ")
        return re.sub(r"(?i)\b(dll|usb|roi|em|visa)\b", lambda word: word[0].upper(), name.capitalize())

    def applies(self, port: str) -> bool:
        """Return whether the setting means anything for a device on this port."""
        by_name = {"visa_library": is_visa, "usb_dll": usb_address, "baud": is_serial, "framing": is_serial}
        return len(self.key) > 2 or bool(by_name.get(self.key[-1], lambda _: True)(port))

    def show(self, value: Any) -> str:
        """Return a value as the form holds it."""
        if value is None:
            return ""
        if self.kind == "pairs" and isinstance(value, Mapping):
            return "\n".join(f"{name} = {item}" for name, item in value.items())
        if self.kind in ("lines", "numbers") and isinstance(value, list | tuple):
            return ("\n" if self.kind == "lines" else ", ").join(map(self.show, value))
        if isinstance(value, str) and self.kind != "toml":
            return escape(value) if self._is_sent else value
        return literal(value).removesuffix(".0")

    def read(self, text: str) -> Any:
        """Return the value of what was typed, or None. What is no such value stays text, to be refused."""
        if not (text := text if self.kind == "ending" else text.strip()):
            return None
        lines = [line.strip() for line in text.splitlines() if line.strip()]
        match self.kind:
            case "number":
                return _number(text)
            case "numbers":
                return [_number(part) for part in re.split(r"(?:[,;\s×x–]|to|(?<=\d)-)+", text.strip("[], "))]
            case "lines":
                return [unescape(line) if self._is_sent else line for line in lines]
            case "pairs":
                return {name.strip(): item.strip() for name, _, item in (n.partition("=") for n in lines)}
            case "choice":
                return next((choice for choice in self.choices if self.show(choice) == text), text)
            case "flag" | "toml":
                with suppress(tomllib.TOMLDecodeError):
                    return tomllib.loads(f"value = {text}")["value"]
            case "path":
                return text.strip('"')  # Windows puts a copied path in quotation marks.
            case "ending" if re.fullmatch(r"(?i)([<\s+]*(CR|LF)[>\s]*)+", text):  # As manuals print them.
                return "".join({"CR": "\r", "LF": "\n"}[name] for name in re.findall("CR|LF", text.upper()))
        return unescape(text) if self._is_sent else text

    @property
    def _is_sent(self) -> bool:
        return self.kind == "ending" or self.key[1] in ("profile", "commands")


def drivers_of(table: str) -> dict[str, str]:
    """Return each driver that a table can name, with a line about it, or why it cannot be loaded."""
    if not (group := DRIVEN[table]):
        return LAMP_DRIVERS
    return {
        name: str(model) if isinstance(model, SettingError) else (model.__doc__ or "").partition("\n")[0]
        for name, model in group.models().items()
    }


def fields_of(table: str, driver: str) -> list[FormField]:
    """Return a table's settings, its port first. Raise `SettingError` if its driver cannot be loaded."""
    group = DRIVEN.get(table)
    fields = _fields(table, group.model(driver) if group else _MODELS[table], driver)
    return [field for field in fields if driver != "operator" or table != "lamp" or field.key[1] == "limit_s"]


@cache
def _fields(table: str, model: type[BaseModel], driver: str) -> list[FormField]:
    try:
        schema = model.model_json_schema()
    except Exception as error:
        raise SettingError(f"The {driver} driver has a setting that no form can show ({error}).") from error
    needed = {"port", "voltage_table", *(["baud", "range_nm", *REQUIRED] if driver == "text" else [])}
    fields = _walk((table,), schema, schema.get("$defs", {}), {}, needed)
    return sorted(fields, key=lambda field: (len(field.key), field.key[1] not in ("port", "baud", "framing")))


def _walk(table: Key, schema: Any, named: Any, defaults: Any, needed: set[str]) -> Iterator[FormField]:
    for name, outer in schema["properties"].items():
        options = [option for option in outer.get("anyOf", [outer]) if option.get("type") != "null"]
        inner = options[0] if len(options) == 1 else {}
        inner = named.get(inner.get("$ref", "").rpartition("/")[2], inner)
        default = defaults.get(name, outer.get("default"))
        if "properties" in inner and len(table) < 3:
            yield from _walk((*table, name), inner, named, default or {}, needed)
        elif (*table[1:], name) != ("driver",):
            required = name in needed or name in schema.get("required", ())
            makers_own = table[1:] == ("profile",) and bool(defaults.get("tune"))
            yield FormField(
                (*table, name),
                _kind(name, inner),
                outer.get("description", ""),
                None if required else default,
                required,
                not required and (makers_own or bool(_SELDOM.fullmatch(name))),
                tuple(inner.get("enum", ())),
            )


def _kind(name: str, schema: Any) -> Kind:
    items = {item.get("type") for item in schema.get("prefixItems") or [schema.get("items", {})]}
    match schema.get("type"):
        case _ if "enum" in schema:
            return "choice"
        case "boolean":
            return "flag"
        case "integer" | "number":
            return "number"
        case "string" if "path" in schema.get("format", ""):
            return "path"
        case "string":
            return "port" if name == "port" else "ending" if name.endswith("_end") else "text"
        case "array" if items <= {"integer", "number"}:
            return "numbers"
        case "array" if items == {"string"}:
            return "lines"
        case "object" if "properties" not in schema:
            return "pairs"
    return "toml"


def _number(text: str) -> int | float | str:
    if not re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):  # It could be a decimal or thousands.
        for kind in (int, float):
            with suppress(ValueError, OverflowError):
                if math.isfinite(number := kind(text.replace(",", "."))):
                    return number
    return text
