"""The sheets of an Excel or OpenDocument workbook, as rows of text."""

import re
import zipfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree

from palmlab.core.errors import InputError
from palmlab.storage.checks import reading

MAX_UNPACKED_BYTES = 2**27
MAX_SHEET_CELLS = 10_000_000

_LITERAL = r"""((?:"[^"]*"|\\.|[-() ])*)"""
_PADDED = re.compile(f"{_LITERAL}#*(0+){_LITERAL}")  # A number format such as 000 or "P"000.
_BUILT_IN_FORMATS = {"0": "General", "1": "0", "49": "@"}
_TABLE, _OFFICE = (f"{{urn:oasis:names:tc:opendocument:xmlns:{kind}:1.0}}" for kind in ("table", "office"))

_Shown = dict[tuple[int, int], str]  # Text by row and column, from 0.


class NumberCell(str):
    """A cell that holds a number or a date, so that its decimal mark is beyond doubt."""

    shown: str | None = None  # As the spreadsheet displays it, where that is known.


def read_sheets(path: Path) -> dict[str, list[list[str]]]:
    """Return each visible sheet's rows, from A1. Raise `InputError` if it is damaged or too large."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    sheets, can_merge = {}, path.suffix.lower() != ".ods"
    with reading(path, "a workbook"), path.open("rb") as file:
        shown = dict(_shown_otherwise(path)) if zipfile.is_zipfile(path) else {}
        book = CalamineWorkbook.from_filelike(file)
        for about in book.sheets_metadata:
            if about.visible == SheetVisibleEnum.Visible:
                sheet = book.get_sheet_by_name(about.name, load_merged_cells=can_merge)
                rows = sheets[about.name] = [list(map(_text, row)) for row in sheet.to_python(False)]
                for (row, column), text in shown.get(about.name, {}).items():
                    if row < len(rows) and column < len(rows[row]):
                        rows[row][column] = text
                for (top, left), (bottom, _) in sheet.merged_cell_ranges if can_merge else []:
                    for cells in rows[top + 1 : bottom + 1]:  # A cell merged down holds for each of its rows.
                        cells[left : left + 1] = rows[top][left : left + 1]
    return sheets


def _text(cell: object) -> str:
    if isinstance(cell, str | bool):
        return str(cell).strip()
    return NumberCell(f"{cell:.15g}" if isinstance(cell, float) else cell)


def _number(value: str, shown: str) -> NumberCell:
    cell = NumberCell(_text(float(value)))
    cell.shown = shown or str(cell)
    return cell


def _shown_otherwise(path: Path) -> Iterator[tuple[str, _Shown]]:
    """The cells of each sheet that the library would give as empty, and numbers whose display is known."""
    with zipfile.ZipFile(path) as archive:
        parts = {PurePosixPath(part.filename).name: part for part in archive.infolist()}
        sizes = (part.file_size for part in archive.infolist() if part.filename.endswith((".xml", ".bin")))
        if sum(sizes) > MAX_UNPACKED_BYTES:
            raise InputError(f"{path} is over the limit of 128 MiB, unpacked.", "Save the table as CSV.")
        if "content.xml" in parts:
            for table in ElementTree.fromstring(archive.read("content.xml")).iterfind(".//{*}table"):
                yield table.get(f"{_TABLE}name", ""), _scan_open_document(path, table)
        book, links, styles = (
            ElementTree.fromstring(archive.read(parts[name]) if name in parts else "<none/>")
            for name in ("workbook.xml", "workbook.xml.rels", "styles.xml")
        )
        own = styles.iterfind("{*}numFmts/{*}numFmt")
        codes = _BUILT_IN_FORMATS | {code.get("numFmtId", ""): code.get("formatCode", "") for code in own}
        styled = styles.iterfind("{*}cellXfs/{*}xf")
        formats = [codes.get(style.get("numFmtId", "0"), "") for style in styled] or ["General"]
        targets = {link.get("Id"): PurePosixPath(link.get("Target", "")).name for link in links}
        for sheet in book.iterfind("{*}sheets/{*}sheet"):
            link = next(value for key, value in sheet.items() if key.endswith("}id"))
            with archive.open(parts[targets[link]]) as content:
                yield sheet.get("name", ""), _scan(path, ElementTree.iterparse(content), formats)


def _scan(path: Path, events: Iterator[tuple[str, ElementTree.Element]], formats: list[str]) -> _Shown:
    shown, row, rows, columns = {}, 0, 0, 0
    for line in (element for _, element in events if element.tag.endswith("}row")):
        row, column = int(line.get("r", row + 1)), 0
        for cell in line.iterfind("{*}c"):
            column += 1  # A writer may leave out the places of cells that follow each other.
            if at := re.fullmatch(r"([A-Z]+)(\d+)", cell.get("r", "")):
                row, column = int(at[2]), sum((ord(c) - 64) * 26**i for i, c in enumerate(at[1][::-1]))
            if len(cell):
                rows, columns, style = max(rows, row), max(columns, column), int(cell.get("s", 0))
                if text := _as_shown(cell, formats[style] if style < len(formats) else ""):
                    shown[row - 1, column - 1] = text
        line.clear()
    _check_span(path, rows, columns)
    return shown


def _scan_open_document(path: Path, table: ElementTree.Element) -> _Shown:
    shown, top, widest = _Shown(), 0, 0
    for line in table.iterfind(".//{*}table-row"):
        left, bottom = 0, top + int(line.get(f"{_TABLE}number-rows-repeated", 1))
        for cell in line:
            right = left + int(cell.get(f"{_TABLE}number-columns-repeated", 1))
            text = " ".join("".join(part.itertext()) for part in cell.iterfind("{*}p")).strip()
            value = cell.get(f"{_OFFICE}value")
            end = bottom + int(cell.get(f"{_TABLE}number-rows-spanned", 1)) - 1
            if text or value:
                _check_span(path, end, widest := max(widest, right))
            if text and (value or end > bottom):
                text = _number(value, text) if value else text
                shown |= dict.fromkeys(product(range(top, end), range(left, right)), text)
            left = right
        top = bottom
    return shown


def _check_span(path: Path, rows: int, columns: int) -> None:
    if rows * columns > MAX_SHEET_CELLS:  # The library allocates every cell up to the last that is filled.
        raise InputError(
            f"{path} spans {rows:,} rows and {columns:,} columns; the limit is {MAX_SHEET_CELLS:,} cells.",
            "Clear what lies outside the table.",
        )


def _as_shown(cell: ElementTree.Element, number_format: str) -> str:
    kind, value, formula = cell.get("t", "n"), cell.findtext("{*}v", ""), cell.findtext("{*}f")
    if kind == "e":
        return value
    if kind == "n" and formula is not None and not value:  # A script wrote it, and nothing worked it out.
        return f"={formula}"
    if kind != "n" or not value:
        return ""
    if number_format.casefold() in ("general", "@"):
        return _number(value, "")
    digits, padded = _text(float(value)), _PADDED.fullmatch(number_format.removesuffix(";@"))
    if not (padded and digits.isdecimal()):
        return ""
    before, after = (re.sub(r'"|\\(.)', r"\1", part) for part in (padded[1], padded[3]))
    return _number(value, before + digits.zfill(len(padded[2])) + after)
