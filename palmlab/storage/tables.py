"""Tables, read as spreadsheets and people save them and written so that a spreadsheet opens them."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from itertools import islice
from pathlib import Path

from palmlab.core.errors import InputError
from palmlab.core.limits import MAX_TABLE_ROWS
from palmlab.storage.atomic import replacing
from palmlab.storage.text import read_text

MAX_TABLE_BYTES = 250_000_000
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

Units = Mapping[str, int]  # Each unit in lower case, and the power of ten that turns it into the first.
NANOMETRES: Units = {
    **dict.fromkeys(("nm", "nanometer", "nanometre"), 0),
    **dict.fromkeys(("um", "\u03bcm", "micron", "micrometer", "micrometre"), 3),
}

_SEPARATORS = ",;\t|"
_HEADER_WITHIN_LINES = 100
_Header = tuple[str, int, list[str]]  # Its separator or sheet, its line, and its cells.
_Content = tuple[str, int, list[str], Iterator[tuple[int, list[str]]]]  # The same, and the rows below it.

_PLAIN_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?")
_NUMBER_IN_CELL = re.compile(rf"({_PLAIN_NUMBER.pattern})\s?(?:[nuµm]?[mV])?")
_UNIT_AFTER_NUMBER = re.compile(r"(?<=[\d.,])\s?([^\W\d]+)$")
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
    units: Mapping[str, Units]
    positions: dict[str, int] = field(default_factory=dict)
    exponents: dict[str, int] = field(default_factory=dict)  # Of the unit that each column states.
    cells: list[list[str]] = field(default_factory=list)

    @cached_property
    def decimal_marks(self) -> set[str]:
        """The marks in numbers that can be read only one way; they settle what 1,234 means."""
        typed = {cell for row in self.cells for cell in row if type(cell) is str}  # Not a workbook's numbers.
        numbers = {found[1] for cell in typed if (found := _NUMBER_IN_CELL.fullmatch(cell))}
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
        cell = self._cell(column)
        return _plain(getattr(cell, "shown", None) or cell)

    def name(self, column: str) -> str:
        """As `text`, for an ID. Raise `InputError` for a number or a date that may be displayed otherwise."""
        if getattr(self._cell(column), "shown", "") is None:
            raise self.error(
                f"{column} {self.text(column)} is stored as a number or a date, and palmlab cannot tell how "
                "it is displayed (7 may show as 007).",
                "Save the table as CSV, which holds what is displayed, or type that column as text.",
            )
        return self.text(column)

    def has(self, column: str) -> bool:
        """Tell whether a cell that may be left empty is filled. R writes NA in one, and MATLAB NaN."""
        return self.text(column) not in ("", "NA", "NaN")

    def number(self, column: str, within: tuple[float, float] = (-math.inf, math.inf)) -> float:
        """Return a cell as a finite number, in its column's first unit. Raise `InputError` if in doubt.

        If only one reading of a number such as 1,100 lies `within` what is possible, it is that.
        """
        typed, exponent = _plain(self._cell(column)), self._table.exponents.get(column, 0)
        if typed.isdecimal() and len(typed) < 16 and not exponent:  # As nearly every cell is.
            return float(typed)
        text = unicodedata.normalize("NFKC", typed).replace("−", "-")
        unit = _UNIT_AFTER_NUMBER.search(text[-80:])
        if unit and (stated := _exponent(unit[1], self._table.units.get(column, {}))) is not None:
            text, exponent = text.removesuffix(unit[0]), stated
        if (doubt := _DECIMAL_OR_THOUSANDS.fullmatch(text)) and type(self._cell(column)) is str:
            readings = (text, text.replace(doubt[1], ""))
            possible = [
                r for r in readings if within[0] <= float(r.replace(",", ".")) * 10**exponent <= within[1]
            ]
            if len(possible) == 1:
                text = possible[0]
            elif self._table.decimal_marks != {doubt[1]}:
                raise self.error(
                    f"{column} {typed!r} could be a decimal or thousands. "
                    "Write numbers with one kind of decimal mark and no thousands separator."
                )
        elif not doubt and (grouped := _GROUPED_NUMBER.fullmatch(text)):
            text = text.replace(grouped["group"], "")
        if _PLAIN_NUMBER.fullmatch(text) and math.isfinite(value := float(text.replace(",", "."))):
            return float(Decimal(repr(value)).scaleb(exponent)) if exponent else value
        found = f"{typed[:80]!r} is not a number" if typed else "is empty"
        raise self.error(f"{column} {found}. Write a number there.")

    def integer(self, column: str) -> int:
        """Return a cell as a whole number. Raise `InputError` if it is none."""
        value = self.number(column)
        if not value.is_integer() or abs(value) > 2**53:
            raise self.error(f"{column} {self.text(column)[:80]!r} is not a whole number. Correct it.")
        return int(value)

    def error(self, cause: str, remedy: str = "") -> InputError:
        """Return an error that names this row's file and line."""
        return _error(self._table.path, self.line, cause, remedy)

    def _cell(self, column: str) -> str:
        position = self._table.positions.get(column, len(self._cells))
        return self._cells[position] if position < len(self._cells) else ""


def read_table(
    path: Path, required: Sequence[str], optional: Sequence[str] = (), units: Mapping[str, Units] = {}
) -> list[Row]:
    """Return the rows below the first line that names every required column, ignoring other columns.

    A column in `units` may state its unit in its heading, in a row under that, or in each cell.
    Raise `InputError`, with the line, if the file is no such table.
    """
    read = _read_workbook if path.suffix.lower() in WORKBOOK_SUFFIXES else _read_delimited
    separator, header_line, header, records = read(path, {name: units.get(name, {}) for name in required})
    table = _Table(path, separator, units)
    for column in (*required, *optional):
        headed = _headed(column, units.get(column, {}), header)
        if len(headed) > 1:
            raise _error(path, header_line, f"there are two {column} columns. Remove one.")
        for position, unit in headed.items():
            table.positions[column] = position
            _state_unit(table, header_line, column, unit)
    rows: list[Row] = []
    for line, cells in records:
        is_remark = cells[0].startswith(("#", "```")) and not any(cells[1:]) and len(required) > 1
        if is_remark or cells == header:
            continue
        if any(cells[len(header) :]):
            remedy = f"Put quotes around a value that contains {separator!r}."
            raise _error(path, line, f"there are {len(cells)} cells under {len(header)} headings.", remedy)
        row = Row(line, cells, table)
        if not rows and _is_row_of_units(row, table):
            for column in units:
                _state_unit(table, line, column, _column_key(row.text(column)))
            continue
        table.cells.append(cells)
        rows.append(row)
    return rows


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write UTF-8 with the BOM that Excel needs. Text that would start a formula gets an apostrophe."""
    with replacing(path) as temporary, temporary.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_as_text, header))
        writer.writerows(map(_as_text, row) for row in rows)


def _plain(cell: str) -> str:
    cell = cell.replace("\xa0", " ")
    if cell.startswith('="') and cell.endswith('"'):  # How people keep leading zeros in Excel.
        return cell[2:-1]
    return _FORMULA_GUARD.sub(r"\1", cell).strip() if "'" in cell else cell


def _as_text(cell: object) -> str:
    text = "" if cell is None else str(cell)
    if not text or (text[0] not in ' "=+-@' and ";" not in text and text.isprintable()):
        return text  # As nearly every cell is, and the patterns are slow.
    return text if _PLAIN_NUMBER.fullmatch(text) else _FORMULA_START.sub(r"\1'", text)


def _error(path: Path, line: int, cause: str, remedy: str = "") -> InputError:
    return InputError(f"{path}, line {line}: {cause}", remedy)


def _column_key(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))


def _exponent(unit: str, units: Units) -> int | None:
    key = _column_key(unit)
    return units.get(key, units.get(key.removesuffix("s")))


def _headed(column: str, units: Units, header: Sequence[str]) -> dict[int, str]:
    """Where a column's headings stand, each with the unit that it states, if any."""
    keys, exact = [_column_key(name) for name in header], _column_key(column)
    stem = _column_key(column.removesuffix(f"_{next(iter(units), '')}"))
    if exact in keys:
        return {position: exact.removeprefix(stem) for position, key in enumerate(keys) if key == exact}
    before_brackets = [_column_key(re.split(r"[(\[]", name)[0]) for name in header]
    if not units:  # Brackets may list the choices, as in "Hand (L/R)". "Hand (dominant)" is another column.
        listing = (at for at, name in enumerate(header) if re.search(r"[(\[].*(/|,| or )", name))
        return {position: "" for position in listing if before_brackets[position] == exact}
    headed = {}
    for position, key in enumerate(keys):
        unit = key.removeprefix(exact if key.startswith(exact) else stem).removeprefix("in")
        is_bracketed = before_brackets[position] in (stem, exact)
        if is_bracketed or (key.startswith(stem) and _exponent(unit, units) is not None):
            headed[position] = unit
    return headed


def _is_row_of_units(row: Row, table: _Table) -> bool:
    """It has no digit, and either a known unit or only dashes and brackets."""
    cells = [row.text(column) for column in table.positions]
    stated = (_exponent(row.text(column), units) for column, units in table.units.items())
    is_marked = all(re.fullmatch(r"[-–:]*|\(.*\)|\[.*\]", cell) for cell in cells) and any(cells)
    return not re.search(r"\d", "".join(cells)) and (is_marked or any(e is not None for e in stated))


def _state_unit(table: _Table, line: int, column: str, unit: str) -> None:
    if not unit:
        return
    if (exponent := _exponent(unit, table.units[column])) is None:
        cause = f"{column} is in {unit[:80]!r}, which palmlab cannot convert."
        raise _error(table.path, line, cause, f"Give it in {next(iter(table.units[column]))}.")
    if table.exponents.setdefault(column, exponent) != exponent:
        raise _error(table.path, line, f"{column} has another unit in its heading.", "Correct one of them.")


def _read_delimited(path: Path, required: Mapping[str, Units]) -> _Content:
    """The separator is whichever one splits a line into the required names."""
    text = read_text(path, MAX_TABLE_BYTES, "a table")
    if text.count("\n") > MAX_TABLE_ROWS + 1:
        raise InputError(f"{path} is over the limit of {MAX_TABLE_ROWS:,} rows. Split it.")
    declared = re.match(r'"?sep=(.)', text, re.IGNORECASE)
    separators = _SEPARATORS + (declared[1].strip('"') if declared else "")
    lines = list(islice(io.StringIO(text[:100_000]), _HEADER_WITHIN_LINES))
    candidates = (
        (separator, line + 1, [cell.strip() for cell in next(_reader(lines[line:], separator), [])])
        for line in range(len(lines))
        for separator in separators
    )
    separator, line, header = next(_headers(path, candidates, required))
    last_line = line + sum(cell.count("\n") for cell in next(_reader(lines[line - 1 :], separator)))
    return separator, line, header, _records(path, text, separator, last_line)


def _read_workbook(path: Path, required: Mapping[str, Units]) -> _Content:
    from palmlab.storage.workbooks import read_sheets

    sheets = read_sheets(path)
    candidates = (
        (name, line, cells)
        for name, rows in sheets.items()
        for line, cells in enumerate(rows[:_HEADER_WITHIN_LINES], 1)
    )
    (name, line, header), *others = _headers(path, candidates, required)
    if other := next((other for other, _, _ in others if other != name), None):
        raise InputError(f"{path} has such a table in sheets {name!r} and {other!r}.", "Hide or remove one.")
    return "", line, header, (row for row in enumerate(sheets[name][line:], line + 1) if any(row[1]))


def _headers(path: Path, candidates: Iterable[_Header], required: Mapping[str, Units]) -> Iterator[_Header]:
    """The candidates that name every required column. If none does, the error says which came closest."""
    closest_line, fewest_missing = 1, list(required)
    for where, line, header in candidates:
        missing = [name for name, units in required.items() if not _headed(name, units, header)]
        if len(missing) < len(fewest_missing):
            closest_line, fewest_missing = line, missing
        if not missing:
            yield where, line, header
    if fewest_missing:
        remedy = f"Save a table whose header row has {', '.join(required)}."
        raise _error(path, closest_line, f"no column is headed {' or '.join(fewest_missing)}.", remedy)


def _reader(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")


def _records(path: Path, text: str, separator: str, header_line: int) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not empty, with the line on which it starts."""
    line = header_line + 1
    # An open quote swallows the rest of the file, this last empty line included, and so shows itself.
    lines = [*islice(io.StringIO(text.rstrip("\n") + "\n"), header_line, None), "\n"]
    try:
        for cells in _reader(lines, separator):
            start, line = line, line + 1 + sum(cell.count("\n") for cell in cells)
            if cells and line > header_line + len(lines):
                raise _error(path, start, "a quote is opened and never closed. Close or remove it.")
            if any(stripped := [cell.strip() for cell in cells]):
                yield start, stripped
    except csv.Error as error:
        raise _error(path, line, f"this is not a table row ({error}). Check its quotes.") from error
