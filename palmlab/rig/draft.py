"""A rig file while it is being edited. It may be unfinished, and it keeps its comments and its order."""

import re
from collections import defaultdict
from collections.abc import Mapping, MutableMapping
from pathlib import Path
from typing import Any

import tomlkit

from palmlab.core.errors import InputError, SettingError
from palmlab.rig.config_errors import Key, Mistake, RigFileError
from palmlab.rig.doctor import table_alone
from palmlab.rig.form_fields import DRIVEN, FormField, fields_of
from palmlab.rig.typed_toml import TypedToml, literal, parse_toml

_CROWDED = re.compile(r"^(\w+ = .*\n)(\[[a-z_.]+\])", re.MULTILINE)
NEW_RIG = """# A palmlab rig file. It can be edited here, or on the window's Set up page.
version = 1

[filter]
driver = "text"

[camera]
driver = "sensicam"
"""


class RigDraft:
    """The changes are laid over `text` afresh each time, so that undoing one brings back its line.

    Paths are relative to `rig_file`. Raise `InputError` if the text is not TOML.
    """

    def __init__(self, text: str, rig_file: Path) -> None:
        self.rig_file = rig_file
        self._base = self.toml = parse_toml(text, rig_file)
        self._drivers: dict[str, str] = {}
        self._changes: dict[tuple[str, str], dict[Key, Any]] = defaultdict(dict)  # By table and driver.

    def driver(self, table: str) -> str:
        """Return the name of a table's driver, which is empty if it has none."""
        return self._drivers.get(table, self._first_driver(table))

    def choose_driver(self, table: str, name: str) -> None:
        """Give a table another driver. Of its settings, only the port and the lamps' limit carry over."""
        kept = {key: self.value(key) for key in ((table, "port"), (table, "limit_s"))}
        self._drivers[table] = name
        keys = {field.key for field in self.fields(table)}
        self._changes[table, name] |= {key: value for key, value in kept.items() if key in keys and value}
        self._lay_over()

    def fields(self, table: str) -> list[FormField]:
        """Return the settings of a table and its driver. There are none if that cannot be loaded."""
        try:
            return fields_of(table, self.driver(table))
        except SettingError:  # It is among the table's mistakes.
            return []

    def value(self, key: Key) -> Any:
        """Return a setting as it is written, or None."""
        return _find(self.toml.values, key)

    def set(self, key: Key, value: Any) -> None:
        """Write a setting, or with None remove it. Raise `InputError` if TOML cannot hold the value."""
        changes = self._changes[key[0], self.driver(key[0])]
        before, changes[key] = self.value(key), value
        try:
            self._lay_over()
        except InputError:
            changes[key] = before
            raise

    def mistakes(self, table: str) -> list[Mistake]:
        """Return what keeps this table from being used."""
        try:
            table_alone(table, self.toml, self.rig_file)
        except RigFileError as error:
            return [mistake for mistake in error.mistakes if mistake.key[:1] == (table,)]
        except InputError as error:
            return [Mistake(error.cause, error.remedy)]
        return []

    def _first_driver(self, table: str) -> str:
        name = _find(self._base.values, (table, "driver")) if table in DRIVEN else ""
        return str(name or ("operator" if table == "lamp" else "")).strip().lower()

    def _lay_over(self) -> None:
        document = tomlkit.parse(self._base.text)
        for table, name in self._drivers.items():
            if name != self._first_driver(table):
                before = self._base.values.get(table)
                stays = {
                    (table, "driver"),
                    *(k for k, v in self._changes[table, name].items() if v is not None),
                }
                for setting in before if isinstance(before, dict) else ():
                    if (table, setting) not in stays:
                        _put(document, (table, setting), None)
                _put(document, (table, "driver"), name)
        for (table, name), changes in self._changes.items():
            for key, value in changes.items() if name == self.driver(table) else ():
                _put(document, key, value)
        # tomlkit leaves no gap between a new table and the one after it.
        text = _CROWDED.sub(
            lambda lines: lines[0] if lines[0] in self._base.text else f"{lines[1]}\n{lines[2]}",
            tomlkit.dumps(document),
        )
        self.toml = TypedToml(text, (read := parse_toml(text, self.rig_file)).values, read.lines)


def _find(values: Any, key: Key) -> Any:
    for name in key:
        values = values.get(name) if isinstance(values, Mapping) else None
    return values


def _put(table: Any, key: Key, value: Any) -> None:
    name, old = key[0], table.get(key[0])
    if key[1:]:
        if not isinstance(old, MutableMapping) and value is not None:
            inline = isinstance(table, tomlkit.items.InlineTable)
            table[name] = tomlkit.inline_table() if inline else tomlkit.table()
        if isinstance(table.get(name), MutableMapping):
            _put(table[name], key[1:], value)
    elif isinstance(old, MutableMapping) and isinstance(value, dict):
        for inner in [*old, *value]:
            _put(old, (inner,), value.get(inner))
    elif value is not None:
        if old != value or isinstance(old, bool) != isinstance(value, bool):
            table[name] = tomlkit.value(literal(value))
    elif name in table:
        _remove(table, name)


def _remove(table: Any, name: str) -> None:
    """What the owner wrote beside a setting outlives it, as a comment."""
    if not (isinstance(table, tomlkit.items.Table) and isinstance(table.item(name), tomlkit.items.Item)):
        del table[name]
        return
    item: Any = table.item(name)
    lines = f"{name} = {item.as_string()} {item.trivia.comment}".splitlines()
    del table[name]
    for line in lines:
        if "#" in line:
            table.add(tomlkit.comment(line.strip(" #")))
