import csv
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from palmlab.core.errors import InputError
from palmlab.storage import tables
from palmlab.storage.tables import read_table, write_table


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("tables") / "t.csv"


def read(path, text):
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    rows = read_table(path, ["id", "wavelength_nm"], ["volts"])
    return [(row.text("id"), row.integer("wavelength_nm"), row.number("volts")) for row in rows]


@pytest.mark.parametrize(
    "text",
    [
        "id,wavelength_nm,volts\n007,420,1.234\né b,1100,2.5\n",
        "\ufeffid;wavelength_nm;volts\r\n007;420;1,234\r\né b;1100;2,5\r\n",
        "id;wavelength_nm;volts\r007;420;1.234\ré b;1100;2.500",
        "id;wavelength_nm;volts\n007;420;1,234\né b;1100;2,500",
        "id\twavelength_nm\tvolts\n007\t420\t1,234\né b\t1100\t2,5\n",
        "sep=:\nid:wavelength_nm:volts\n007:420:1.234\né b:1100:2.5\n",
        'Volts, by "id\n;;\n ID ;Wavelength (nm);VOLTS;;\n\n007;420;1,234;;\n;;;;\né b;1 100,0;2,5;;\n\n',
        'Volts, note, Wavelength nm, Id\n"1,234", "a,\nb", 420, ="007"\n# remark\n"2,5", , 11e2, é\xa0b\n',
        "id,wavelength_nm,volts\n007,420,1.234\nid,wavelength_nm,volts\né b,1100,+2.5\n\x1a",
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
        (
            "id,wavelength_nm,volts\né,1,1".encode("cp1252"),
            "line 2: this is not UTF-8 text. Save the file as",
        ),
        pytest.param(f"id,wavelength_nm\n{'a' * 200_000},1", "line 2: this is not a table row", id="long"),
    ],
)
def test_a_doubtful_table_names_file_line_and_cause(path, text, message):
    with pytest.raises(InputError, match=re.escape(f"t.csv, {message}")):
        read(path, text)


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
