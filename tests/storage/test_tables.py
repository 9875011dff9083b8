import csv
import re
import zipfile
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from palmlab.core.errors import InputError
from palmlab.core.labels import Label
from palmlab.storage import tables
from palmlab.storage.manifest import read_manifest
from palmlab.storage.tables import NANOMETRES, read_table, write_table


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("tables") / "t.csv"


def read(path, text):
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return values_in(path)


def values_in(path):
    units = {"wavelength_nm": NANOMETRES, "volts": {"v": 0, "mv": -3}}
    rows = read_table(path, ["id", "wavelength_nm"], ["volts"], units)
    return [(row.text("id"), row.integer("wavelength_nm"), row.number("volts")) for row in rows]


@pytest.mark.parametrize(
    "text",
    [
        "id,wavelength_nm,volts\n007,420,1.234\né b,1100,2.5\n",
        "\ufeffid;wavelength_nm;volts\r\n007;420;1,234\r\né b;1100;2,5\r\n",
        "id;wavelength_nm;volts\r007;420;1.234\ré b;1100;2.500",
        "id;wavelength_nm;volts\n007;420;1,234\né b;1100;2,500",
        "id\twavelength_nm\tvolts\n007\t420\t1,234\né b\t1100\t2,5\n",
        "ID (name or number),wavelength_nm,volts\n007,420,1.234\né b,1100,2.5\n",
        "sep=:\nid:wavelength_nm:volts\n007:420:1.234\né b:1100:2.5\n",
        'Volts, by "id\n;;\n ID ;Wavelength (nm);VOLTS;;\n\n007;420;1,234;;\n;;;;\né b;1 100,0;2,5;;\n\n',
        'Volts, note, Wavelength nm, Id\n"1,234", "a,\nb", 420, ="007"\n# remark\n"2,5", , 11e2, é\xa0b\n',
        "id,wavelength_nm,volts\n007,420,1.234\nid,wavelength_nm,volts\né b,1100,+2.5\n\x1a",
        "At 25 °C\r\nid,wavelength_nm,volts\r\n007,420,1.234\r\né b,1100,2.5".encode("cp1252"),
        "id\twavelength_nm\tvolts\r\n007\t420\t1.234\r\né b\t1100\t2.5".encode("utf-16"),
        'id,"Wavelength\n[µm]",Volts / mV\n007,0.42,1234\né b,1.1,2500',
        "id,Wavelength in microns,volts\n,,(mV)\n007,0.42,1234\né b,1.1,2500",
        "id;wavelength;volts\n007;420 nm;1,234 V\né b;1,1 µm;2500mV",
        "```\nid,wavelength_nm,volts\n,-,[-]\n007,420,1.234\né b,1100,2.5\n```",
    ],
)
def test_tables_as_people_save_them(path, text):
    assert read(path, text) == [("007", 420, 1.234), ("é b", 1100, 2.5)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1: no column is headed id or wavelength_nm"),
        ("title\nid,wavelenght\n", "line 2: no column is headed wavelength_nm"),
        ("id,ID,wavelength_nm\n", "line 1: there are two id columns"),
        ("id,wavelength_nm,volts\n\na,420,1,5\n", "line 3: there are 4 cells under 3 headings"),
        ('id,wavelength_nm,volts\n"a\nb",420,1\nc,420,nan\n', "line 4: volts 'nan' is not a number"),
        ("id,wavelength_nm,volts\na,420,1e999\n", "line 2: volts '1e999' is not a number"),
        ("id,wavelength_nm,volts\na,420\n", "line 2: volts is empty"),
        ("id,wavelength_nm,volts\na,420.5,1\n", "line 2: wavelength_nm '420.5' is not a whole number"),
        ('id,wavelength_nm,volts\na,"1,100",1\n', "line 2: wavelength_nm '1,100' could be a decimal or"),
        ("id;wavelength_nm;volts\na;1.100;2,5\n", "line 2: wavelength_nm '1.100' could be a decimal or"),
        ("id;wavelength_nm;volts\na;1.100;2,500\n", "line 2: wavelength_nm '1.100' could be a decimal or"),
        ('volts,wavelength_nm,id\n1,420,"a\n1,430,b\n', "line 2: a quote is opened and never closed"),
        ("id,Wavelength (cm-1)\n", "line 1: wavelength_nm is in 'cm1', which palmlab cannot convert"),
        ("id,wavelength_nm,volts (Vpp)\n", "line 1: volts is in 'vpp', which palmlab cannot convert"),
        ("id,wavelength_nm,volts\n,µm,V\n", "line 2: wavelength_nm has another unit in its heading"),
        ("id,wavelength_nm,volts\n,nm,dB\n", "line 2: volts is in 'db'"),
        ("id,wavelength_nm,volts\na,420 V,1\n", "line 2: wavelength_nm '420 V' is not a number"),
        pytest.param(f"id,wavelength_nm\n{'a' * 200_000},1", "line 2: this is not a table row", id="long"),
    ],
)
def test_a_doubtful_table_names_file_line_and_cause(path, text, message):
    with pytest.raises(InputError, match=re.escape(f"t.csv, {message}")):
        read(path, text)


@given(st.text("é°µ€ÅÄÖ²–ß", min_size=1, max_size=4), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_unicode_is_never_taken_for_another_encoding(path, text, encoding):
    assert read(path, f"id,wavelength_nm,volts\n{text},1,1".encode(encoding)) == [(text, 1, 1)]


def workbook(path, *sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    return book, sheet, path.with_suffix(".xlsx")


def test_a_workbook_as_people_lay_it_out(path):
    rows = [["Title"], [], [None, "ID", "Wavelength", "volts"], [None, None, "nm", "V"]]
    rows += [[None, "007", 420, 1.234], [None, 12, 1100.0, "2,5"], [None, None, "430", 1]]
    book, sheet, path = workbook(path, [["Notes"]], rows, rows)
    sheet.merge_cells("B6:B7")
    sheet["B5"], sheet["B5"].number_format, sheet["F1"] = 7, "000", "=1+1"
    book.worksheets[2].sheet_state = "hidden"
    book.save(path)
    assert values_in(path) == [("007", 420, 1.234), ("12", 1100, 2.5), ("12", 430, 1)]


@pytest.mark.parametrize(
    ("value", "number_format", "shown"),
    [
        (7, "General", "7"),
        (7, "0", "7"),
        (7, "000", "007"),
        (7, '"P"\\-#00"b";@', "P-07b"),
        (1.5, "General", "1.5"),
        (1.1, "0.00", None),
        (7.4, "000", None),
        (107, "00-00", None),
        (7, "[$-409]000", None),
        (36951, "mmm-d", None),
    ],
)
def test_an_id_is_what_a_workbook_displays_or_is_refused(path, value, number_format, shown):
    book, sheet, path = workbook(path, [["path", "subject", "session", "sample"], ["a.png", value, 2, 1]])
    sheet["B2"].number_format, sheet["C2"].number_format = number_format, '"Visit "0'
    book.save(path)
    if shown:
        assert read_manifest(path)[0].label == Label(shown, None, 2, 1)
    else:
        with pytest.raises(InputError, match=r"line 2: subject \S+.* is stored as a number or a date"):
            read_manifest(path)


def test_cells_that_do_not_state_their_places_keep_their_zeros(path):
    book, sheet, saved = workbook(path, [["wavelength_nm", "id", "volts"], [420, 7, 1]])
    sheet["B2"].number_format = "000"
    book.save(saved)
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(bare := saved.with_stem("bare"), "w") as new:
        for name in old.namelist():
            new.writestr(name, re.sub(rb' r="[A-Z]*\d+"', b"", old.read(name)))
    assert values_in(bare) == [("007", 420, 1)]


@pytest.mark.parametrize("name", ["ids.xls", "ids.xlsb"])
def test_a_numeric_id_in_a_binary_workbook_is_refused(name):
    """Made by xlwt and pyxlsbwriter: the subjects are the text 006, and the number 7."""
    path = Path(__file__).with_name(name)
    first = read_table(path, ["subject", "session"])[0]
    assert (first.name("subject"), first.integer("session")) == ("006", 2)
    with pytest.raises(InputError, match=r"line 3: subject 7 is stored as a number.*Save the table as CSV"):
        read_manifest(path)


@pytest.mark.parametrize(
    ("sheets", "cells", "message"),
    [
        (2, {}, "in sheets 'Sheet1' and 'Sheet2'"),
        (1, {"B2": "=1+1"}, r"'=1\+1' is not a number"),
        (1, {"B2": "#N/A"}, "'#N/A' is not a number"),
        (1, {"XFD1048576": 1}, "limit is 10,000,000 cells"),
        (1, {"B2": "x"}, "line 2: wavelength_nm 'x'"),
    ],
)
def test_a_doubtful_workbook_is_refused(path, sheets, cells, message):
    book, sheet, path = workbook(path, *[[["id", "wavelength_nm", "volts"], ["a", 420, 1]]] * sheets)
    for place, value in cells.items():
        sheet[place] = value
    book.save(path)
    with pytest.raises(InputError, match=message):
        values_in(path)


def test_a_number_with_one_possible_reading_is_not_in_doubt(path):
    path.write_text('nm,volts\n"1,100","1,234"\n552.5,NA')
    first, second = read_table(path, ["nm", "volts"])
    assert (first.number("nm", (100, 3000)), first.number("volts", (0, 10))) == (1100, 1.234)
    assert not second.has("volts")


def test_too_many_rows_are_refused(path, monkeypatch):
    monkeypatch.setattr(tables, "MAX_TABLE_ROWS", 10)
    with pytest.raises(InputError, match="limit of 10 rows"):
        read(path, "id,wavelength_nm,volts\n" + "a,1,1\n" * 11)


def test_a_written_table_is_what_excel_expects(path):
    write_table(path, ["id", "value"], [["Zoë", -1.5], ["=1+1", None], ["007", "-2"]])
    assert path.read_bytes() == "\ufeffid,value\r\nZoë,-1.5\r\n'=1+1,\r\n007,-2\r\n".encode()


@given(st.text('=+-@\t\n;, "a', max_size=8))
def test_text_is_never_a_formula_whatever_the_spreadsheets_separator(path, text):
    write_table(path, ["id", "note"], [["x", text]])
    for separator in ",;\t":
        with path.open(encoding="utf-8-sig", newline="") as file:
            cells = [cell for row in csv.reader(file, delimiter=separator) for cell in row]
        assert not any(cell.lstrip(" ").startswith(tuple("=+-@")) for cell in cells)
    assert read_table(path, ["id", "note"])[0].text("note") == text.strip()


OPEN_DOCUMENT = """<office:document-content xmlns:office="{0}office:1.0" xmlns:table="{0}table:1.0"
xmlns:text="{0}text:1.0"><office:body><office:spreadsheet><table:table table:name="A"><table:table-row>
<table:table-cell office:value-type="string"><text:p>id</text:p></table:table-cell>
<table:table-cell office:value-type="string"><text:p>hand</text:p></table:table-cell>
</table:table-row><table:table-row>
<table:table-cell office:value-type="float" office:value="7"><text:p>007</text:p></table:table-cell>
<table:table-cell office:value-type="string" table:number-rows-spanned="2"><text:p>L</text:p>
</table:table-cell></table:table-row><table:table-row table:number-rows-repeated="{1}">
<table:table-cell office:value-type="float" office:value="8.1">
<office:annotation><text:p>Late</text:p></office:annotation><text:p>8.10</text:p></table:table-cell>
<table:covered-table-cell/></table:table-row></table:table></office:spreadsheet></office:body>
</office:document-content>""".replace(">\n", ">")


def test_an_open_document_keeps_its_zeros_and_merged_cells_and_is_bounded(tmp_path):
    def rows_of(repeats):
        content = OPEN_DOCUMENT.format("urn:oasis:names:tc:opendocument:xmlns:", repeats)
        with zipfile.ZipFile(tmp_path / "a.ods", "w") as archive:
            archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
            archive.writestr("META-INF/manifest.xml", "<manifest/>")
            archive.writestr("content.xml", content)
        return [(row.name("id"), row.text("hand")) for row in read_table(tmp_path / "a.ods", ["id", "hand"])]

    assert rows_of(1) == [("007", "L"), ("8.10", "L")]
    with pytest.raises(InputError, match="the limit is"):
        rows_of(10**8)
