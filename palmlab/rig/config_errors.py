"""What is wrong with a rig file, in its owner's terms."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import is_dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from palmlab.core.errors import InputError, PalmlabError
from palmlab.rig.registry import CAMERAS, FILTERS
from palmlab.rig.typed_toml import TypedToml

Key = tuple[str, ...]
_MOST_SHOWN = 20
_UNKNOWN = ("extra_forbidden", "unexpected_keyword_argument")


class Mistake(InputError):
    """What is wrong with the setting or table at `key`. `plain` says so without the file and the line."""

    def __init__(self, cause: str, remedy: str = "", key: Key = (), place: str = "") -> None:
        super().__init__(f"{place}: {cause}" if place else cause, remedy)
        self.key, self.plain = key, f"{cause} {remedy}".strip()


class RigFileError(InputError):
    """A line for each of a rig file's `mistakes`."""

    mistakes: list[Mistake]


def explain(error: ValidationError, model: type[BaseModel], path: Path, toml: TypedToml) -> RigFileError:
    """Return pydantic's findings about the file at `path`, each with its line, cause and remedy."""
    known, lines, mistakes = list(_keys(model)), toml.lines, []
    for table, registry in (("filter", FILTERS), ("camera", CAMERAS)):
        with suppress(LookupError, TypeError, InputError):  # No usable driver is among the findings.
            known += _keys(registry.model(str(toml.values[table]["driver"]).strip().lower()), (table,))
    found = {
        tuple(part for part in detail["loc"] if isinstance(part, str)): detail for detail in error.errors()
    }
    meant = {key: _closest(key, known) for key, detail in found.items() if detail["type"] in _UNKNOWN}
    for key, detail in list(found.items())[:_MOST_SHOWN]:
        if detail["type"] == "missing" and key in meant.values():
            continue
        cause, remedy = _unknown(key, meant[key], known) if key in meant else _cause(key, detail)
        line = next((lines[key[:size]] for size in range(len(key), 0, -1) if key[:size] in lines), None)
        mistakes.append(Mistake(cause, remedy, key, f"{path}{f', line {line}' if line else ''}"))
    refusal = RigFileError("\n".join([*map(str, mistakes[:-1]), mistakes[-1].cause]), mistakes[-1].remedy)
    refusal.mistakes = mistakes
    return refusal


def _keys(kind: Any, prefix: Key = ()) -> Iterator[Key]:
    inner: dict[str, Any] = {}
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        inner = {name: field.annotation for name, field in kind.model_fields.items() if not field.exclude}
    elif isinstance(kind, type) and is_dataclass(kind):
        inner = dict(kind.__annotations__)
    for name, annotation in inner.items():
        yield (*prefix, name)
        yield from _keys(annotation, (*prefix, name))
    for argument in get_args(kind):
        yield from _keys(argument, prefix)


def _closest(key: Key, known: list[Key]) -> Key | None:
    """A near spelling in the same table, or else in whichever table it belongs to."""
    siblings = [other for other in known if other[:-1] == key[:-1]]
    for candidates, cutoff in ((siblings, 0.8), (known, 0.9), (siblings, 0.55)):
        by_name = {other[-1]: other for other in reversed(candidates)}
        if close := get_close_matches(key[-1][:100], by_name, 1, cutoff):
            return by_name[close[0]]
    return None


def _unknown(key: Key, meant: Key | None, known: list[Key]) -> tuple[str, str]:
    cause = f"{'.'.join(key)[:100]} is not a setting."
    if meant is None:
        return cause, f"Choose from {', '.join({other[-1]: 0 for other in known if other[:-1] == key[:-1]})}."
    place = f" under [{'.'.join(meant[:-1])}]" if meant[:-1] else " at the top of the file"
    return cause, f"Did you mean {meant[-1]}{'' if meant[:-1] == key[:-1] else place}?"


def _cause(key: Key, detail: Mapping[str, Any]) -> tuple[str, str]:
    name = ".".join(key)
    if detail["type"] == "value_error":
        error = detail["ctx"]["error"]
        cause, remedy = (error.cause, error.remedy) if isinstance(error, PalmlabError) else (error, "")
        return f"{name + ': ' if name else ''}{cause}", remedy
    if detail["type"] == "missing":
        return f"{name} is missing or incomplete.", "Add it, as in the example rig files."
    wanted = detail["msg"].removeprefix("Input ").replace("a valid tuple", "a list in [brackets]")
    if detail["type"] in ("model_type", "dataclass_type"):
        wanted = f"should be a table, headed [{name}]"
    return f"{name} is {repr(detail['input'])[:80]}, and {wanted[:1].lower()}{wanted[1:]}.", "Correct it."
