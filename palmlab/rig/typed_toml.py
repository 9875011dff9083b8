"""TOML as people type it in Notepad: any letter case, decimal commas, Windows paths and bare words."""

import json
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from palmlab.core.errors import InputError
from palmlab.storage.text import read_text

MAX_BYTES = 100_000
MAX_DEPTH = 8
# In their values, a backslash is only ever a backslash.
_PATH_KEYS = ("voltage_table", "dll", "usb_dll", "config_file", "adapter_folder", "port", "visa_library")
_VERBATIM_TABLE = "properties"  # Its keys are Micro-Manager's, and keep their spelling.
_HEADER = re.compile(r"\s*\[+\s*([A-Za-z][\w .-]*+)\s*\]+\s*(#.*)?")
# The parser's memory grows with the square of a dotted key's length.
_DEEP_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:\\.|[^"\\])*+"|'[^']*+')[ \t]*+){16}""")
_SETTING = re.compile(r"\s*(\w[\w .-]{0,99})=\s*(.*)")
_QUOTED = re.compile(r'"([^"]*)"\s*(#.*)?')
_WORD_PROCESSOR = str.maketrans("“”„‘’\u00a0", '"""\'\' ')  # noqa: RUF001


@dataclass(frozen=True)
class TypedToml:
    """A file that was read, with its repairs."""

    text: str  # Valid TOML, line for line with the file.
    values: dict[str, Any]
    lines: dict[tuple[str, ...], int]  # Where each table and key stands.


def plain_key(key: str) -> str:
    """
    >>> plain_key("Settling-S ")
    'settling_s'
    """
    return re.sub(r"[ -]+", "_", key.strip().lower())


def literal(value: Any) -> str:
    """Return a value as TOML.

    >>> literal({"4": ["cold", 1.5, True]})
    '{ "4" = ["cold", 1.5, true] }'
    """
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{literal(key)} = {literal(item)}" for key, item in value.items()) + " }"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(literal, value))}]"
    return json.dumps(value, ensure_ascii=False, default=str).replace("\x7f", "\\u007f")


def rig_text(path: Path) -> str:
    """Return a rig file's text. Raise `PalmlabError` if it cannot be one."""
    return read_text(path, MAX_BYTES, "a rig file")


def read_toml(path: Path) -> TypedToml:
    """Read a rig file unchecked. Raise `InputError` if it is not TOML, even as people type it."""
    return parse_toml(rig_text(path), path)


def parse_toml(typed: str, path: Path) -> TypedToml:
    """As `read_toml`, for the text of the file at `path`."""
    repaired: list[str] = []
    lines: dict[tuple[str, ...], int] = {}
    table: tuple[str, ...] = ()
    for number, line in enumerate(typed.translate(_WORD_PROCESSOR).split("\n"), 1):
        if header := _HEADER.fullmatch(line):
            table = _dotted(header[1])
            lines.setdefault(table, number)
            line = line.replace(header[1], ".".join(table), 1)
        elif setting := _SETTING.fullmatch(line):
            key = _dotted(setting[1])
            if _VERBATIM_TABLE in table:
                key = (json.dumps(setting[1].strip(), ensure_ascii=False),)
            elif _VERBATIM_TABLE in key[:-1]:
                key = (*key[:-1], setting[1].rpartition(".")[2].strip())
            lines[table + key] = number
            value = _repair(setting[2].strip(), key[-1] in _PATH_KEYS, f"{path}, line {number}")
            line = f"{'.'.join(key)} = {value}"
        elif line.lstrip().startswith((";", "```")) or (not lines and re.match(r"\s*\w[^=]*$", line)):
            line = f"# {line}"  # A remark, or a title.
        if _DEEP_KEY.search(line) and not line.lstrip().startswith("#"):
            raise InputError(f"{path}, line {number}: this name has too many dots.", "Correct it.")
        repaired.append(line)
    text = "\n".join(repaired)
    try:
        return TypedToml(text, _plain_keys(tomllib.loads(text), path), lines)
    except (ValueError, RecursionError) as error:
        where = re.search(r" \(at line (\d+), column \d+\)", str(error))
        cause = "brackets are nested too deeply" if isinstance(error, RecursionError) else str(error)
        raise InputError(
            (f"{path}, line {where[1]}: {cause[: where.start()]}." if where else f"{path}: {cause}."),
            'Write each setting once, as name = value, with text in "quotes" and lists in [brackets].',
        ) from None


def _dotted(key: str) -> tuple[str, ...]:
    return tuple(map(plain_key, key.split(".")))


def _repair(value: str, is_path: bool, where: str) -> str:
    if is_path and (quoted := _QUOTED.fullmatch(value)) and re.search(r"(?<!\\)\\(?!\\)", quoted[1]):
        return f"{json.dumps(quoted[1], ensure_ascii=False)} {quoted[2] or ''}".rstrip()
    if not value or value[0] in "\"'[{#":
        return value
    bare, mark, remark = value.partition("#")
    bare = bare.strip()
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", bare):
        raise InputError(
            f"{where}: {bare} could be a decimal or thousands.",
            f"Write {bare.replace(',', '.')} or {bare.replace(',', '')}.",
        )
    if bare.lower() in ("true", "false"):
        bare = bare.lower()
    elif re.fullmatch(r"-?\d+,\d+", bare):
        bare = bare.replace(",", ".")
    elif not re.fullmatch(r"-?(0|[1-9][\d_]*)(\.\d+)?([eE][-+]?\d+)?", bare):
        bare = json.dumps(bare, ensure_ascii=False)
    return f"{bare}  {mark}{remark}".rstrip()


def _plain_keys(value: Any, path: Path, depth: int = 0) -> Any:
    """For the keys that are quoted or in braces, which no line starts with."""
    if depth > MAX_DEPTH:
        raise RecursionError
    if isinstance(value, list):
        return [_plain_keys(item, path, depth + 1) for item in value]
    if not isinstance(value, dict):
        return value
    plain = {plain_key(key): item for key, item in value.items()}
    if len(plain) < len(value):
        raise InputError(f"{path}: one of {', '.join(plain)} is set twice.", "Remove one.")
    return plain | {key: _plain_keys(plain[key], path, depth + 1) for key in plain if key != _VERBATIM_TABLE}
