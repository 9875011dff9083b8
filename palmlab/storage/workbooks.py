"""The sheets of an Excel or OpenDocument workbook, as rows of text."""

import re
import zipfile
from pathlib import Path

from palmlab.core.errors import InputError
from palmlab.storage.checks import reading

MAX_UNPACKED_BYTES = 2**27
MAX_SHEET_CELLS = 10_000_000

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c\s[^<>]*?\br="([A-Z]{1,3})(\d{1,9})"[^<>]*(?<!/)>')
# A spreadsheet stores each formula's result beside it. A script does not, and the cell would read as empty.
_BARE_FORMULA = re.compile(rb'<c r="(\w+)"(?![^<>]*t="str")[^<>]*><f>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')


class NumberCell(str):
    """A cell that holds a number, so that its decimal mark is beyond doubt."""


def read_sheets(path: Path) -> dict[str, list[list[str]]]:
    """Return each visible sheet's rows, from A1. Raise `InputError` if it is damaged or too large."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    sheets, can_merge = {}, path.suffix.lower() != ".ods"
    with reading(path, "a workbook"), path.open("rb") as file:
        if zipfile.is_zipfile(path):
            _check_archive(path)
        book = CalamineWorkbook.from_filelike(file)
        for about in book.sheets_metadata:
            if about.visible == SheetVisibleEnum.Visible:
                sheet = book.get_sheet_by_name(about.name, load_merged_cells=can_merge)
                rows = sheets[about.name] = [list(map(_text, row)) for row in sheet.to_python(False)]
                for (top, left), (bottom, _) in sheet.merged_cell_ranges if can_merge else []:
                    for row in rows[top + 1 : bottom + 1]:  # A cell merged down holds for each of its rows.
                        row[left : left + 1] = rows[top][left : left + 1]
    return sheets


def _text(cell: object) -> str:
    return NumberCell(f"{cell:.15g}") if isinstance(cell, float) else str(cell).strip()


def _check_archive(path: Path) -> None:
    """The library allocates every cell up to the last that is filled, however far away that is."""
    with zipfile.ZipFile(path) as archive:
        parts = [part for part in archive.infolist() if part.filename.endswith((".xml", ".bin"))]
        if sum(part.file_size for part in parts) > MAX_UNPACKED_BYTES:
            raise InputError(f"{path} is over the limit of 128 MiB, unpacked.", "Save the table as CSV.")
        cells = 0
        for content in map(archive.read, parts):
            rows = columns = 0
            for cell in _FILLED_CELL.finditer(content):
                column = sum((letter - 64) * 26**place for place, letter in enumerate(cell[1][::-1]))
                rows, columns = max(rows, int(cell[2])), max(columns, column)
            if (cells := cells + rows * columns) > MAX_SHEET_CELLS:
                raise InputError(
                    f"{path} spans {rows:,} rows and {columns:,} columns; the limit is "
                    f"{MAX_SHEET_CELLS:,} cells.",
                    "Clear what lies outside the table.",
                )
            if formula := _BARE_FORMULA.search(content):
                raise InputError(
                    f"{path}: the formula in {formula[1].decode()} has no result.",
                    "Open the workbook in a spreadsheet, and save it.",
                )
