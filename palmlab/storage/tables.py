"""CSV tables, read as spreadsheets and people save them and written so that a spreadsheet opens them."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path

from palmlab.core.errors import InputError
from palmlab.core.limits import MAX_TABLE_ROWS
from palmlab.storage.atomic import disk_errors, replacing

MAX_TABLE_BYTES = 2**30
_SEPARATORS = ",;\t|"
_HEADER_WITHIN_LINES = 100

_PLAIN_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?")
_GROUPED_NUMBER = re.compile(
    r"[+-]?[1-9]\d{0,2}(?P<group>[., '\u2019])\d{3}((?P=group)\d{3})*((?!(?P=group))[.,]\d+)?"
)
_DECIMAL_OR_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
# A spreadsheet set to another separator starts a new cell after a semicolon or a tab.
_FORMULA_START = re.compile(r"(^|[;\t\r\n])(?=[ \"]*[=+\-@])")
_FORMULA_GUARD = re.compile(r"(^|[;\t\r\n])'(?=[ \"]*[=+\-@])")


@dataclass
class _Table:
    path: Path
    separator: str
    positions: dict[str, int]
    cells: list[list[str]] = field(default_factory=list)

    @cached_property
    def decimal_marks(self) -> set[str]:
        """The marks in numbers that can be read only one way; they settle what 1,234 means."""
        numbers = {cell for row in self.cells for cell in row if _PLAIN_NUMBER.fullmatch(cell)}
        certain = [number for number in numbers if not _DECIMAL_OR_THOUSANDS.fullmatch(number)]
        # A spreadsheet writes semicolons where the comma is the decimal mark.
        usual = set("".join(numbers)) if self.separator == ";" else {"."}
        return set("".join(certain)) & {".", ","} or usual & {".", ","}


@dataclass(frozen=True, slots=True)
class Row:
    """One row of a table, with its line number."""

    line: int
    _cells: list[str]
    _table: _Table = field(repr=False)

    def text(self, column: str) -> str:
        """Return a cell without the spaces around it; empty if the table lacks this optional column."""
        position = self._table.positions.get(column, len(self._cells))
        cell = self._cells[position].replace("\xa0", " ") if position < len(self._cells) else ""
        if cell.startswith('="') and cell.endswith('"'):  # How people keep leading zeros in Excel.
            return cell[2:-1]
        return _FORMULA_GUARD.sub(r"\1", cell).strip() if "'" in cell else cell

    def number(self, column: str) -> float:
        """Return a cell as a finite number. Raise `InputError` if it is none, or is ambiguous."""
        typed = self.text(column)
        text = unicodedata.normalize("NFKC", typed).replace("−", "-")
        if doubt := _DECIMAL_OR_THOUSANDS.fullmatch(text):
            if self._table.decimal_marks != {doubt[1]}:
                raise self.error(
                    f"{column} {typed!r} could be a decimal or thousands. "
                    "Write numbers with one kind of decimal mark and no thousands separator."
                )
        elif grouped := _GROUPED_NUMBER.fullmatch(text):
            text = text.replace(grouped["group"], "")
        if _PLAIN_NUMBER.fullmatch(text) and math.isfinite(value := float(text.replace(",", "."))):
            return value
        found = f"{typed[:80]!r} is not a number" if typed else "is empty"
        raise self.error(f"{column} {found}. Write a number there, with no unit.")

    def integer(self, column: str) -> int:
        """Return a cell as a whole number. Raise `InputError` if it is none."""
        value = self.number(column)
        if not value.is_integer() or abs(value) > 2**53:
            raise self.error(f"{column} {self.text(column)[:80]!r} is not a whole number. Correct it.")
        return int(value)

    def error(self, cause: str, remedy: str = "") -> InputError:
        """Return an error that names this row's file and line."""
        return _error(self._table.path, self.line, cause, remedy)


def read_table(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> list[Row]:
    """Return the rows below the first line that names every required column, ignoring other columns.

    Raise `InputError`, with the line, if the file is no such table.
    """
    text = _read_text(path)
    separator, header_line, header = _find_header(path, text, required)
    keys = [_column_key(name) for name in header]
    table = _Table(path, separator, {})
    for column in (*required, *optional):
        if keys.count(_column_key(column)) > 1:
            raise _error(path, header_line, f"there are two {column} columns. Remove one.")
        if _column_key(column) in keys:
            table.positions[column] = keys.index(_column_key(column))
    rows = []
    for line, cells in _records(path, text, separator, header_line):
        is_remark = cells[0].startswith("#") and not any(cells[1:]) and len(required) > 1
        if is_remark or cells == header:
            continue
        if any(cells[len(header) :]):
            remedy = f"Put quotes around a value that contains {separator!r}."
            raise _error(path, line, f"there are {len(cells)} cells under {len(header)} headings.", remedy)
        table.cells.append(cells)
        rows.append(Row(line, cells, table))
    return rows


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write UTF-8 with the BOM that Excel needs. Text that would start a formula gets an apostrophe."""
    with replacing(path) as temporary, temporary.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_as_text, header))
        writer.writerows(map(_as_text, row) for row in rows)


def _as_text(cell: object) -> str:
    text = "" if cell is None else str(cell)
    return text if _PLAIN_NUMBER.fullmatch(text) else _FORMULA_START.sub(r"\1'", text)


def _error(path: Path, line: int, cause: str, remedy: str = "") -> InputError:
    return InputError(f"{path}, line {line}: {cause}", remedy)


def _column_key(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))


def _read_text(path: Path) -> str:
    try:
        with disk_errors(path):
            if path.stat().st_size > MAX_TABLE_BYTES:
                raise InputError(f"{path} is over the limit of 1 GiB for a table. Split it.")
            text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise _error(path, line, 'this is not UTF-8 text. Save the file as "CSV UTF-8".') from error
    if text.count("\n") > MAX_TABLE_ROWS + 1:
        raise InputError(f"{path} is over the limit of {MAX_TABLE_ROWS:,} rows. Split it.")
    return text


def _find_header(path: Path, text: str, required: Sequence[str]) -> tuple[str, int, list[str]]:
    """The separator is whichever one splits a line into the required names."""
    declared = re.match(r'"?sep=(.)', text, re.IGNORECASE)
    separators = _SEPARATORS + (declared[1].strip('"') if declared else "")
    closest_line, fewest_missing = 1, list(required)
    for line, content in enumerate(islice(io.StringIO(text[:1_000_000]), _HEADER_WITHIN_LINES), 1):
        for separator in separators:
            header = [cell.strip() for cell in next(_reader([content[:100_000]], separator), [])]
            keys = set(map(_column_key, header))
            missing = [name for name in required if _column_key(name) not in keys]
            if not missing:
                return separator, line, header
            if len(missing) < len(fewest_missing):
                closest_line, fewest_missing = line, missing
    remedy = f"Save a CSV file whose header row has {', '.join(required)}."
    raise _error(path, closest_line, f"no column is headed {' or '.join(fewest_missing)}.", remedy)


def _reader(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")


def _records(path: Path, text: str, separator: str, header_line: int) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not empty, with the line on which it starts."""
    line = header_line + 1
    # An open quote swallows the rest of the file, this last empty line included, and so shows itself.
    lines = [*islice(io.StringIO(text.rstrip("\x1a\n") + "\n"), header_line, None), "\n"]
    try:
        for cells in _reader(lines, separator):
            start, line = line, line + 1 + sum(cell.count("\n") for cell in cells)
            if cells and line > header_line + len(lines):
                raise _error(path, start, "a quote is opened and never closed. Close or remove it.")
            if any(stripped := [cell.strip() for cell in cells]):
                yield start, stripped
    except csv.Error as error:
        raise _error(path, line, f"this is not a table row ({error}). Check its quotes.") from error
