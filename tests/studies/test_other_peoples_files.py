"""What other tools' files mean, from the file to the study and out again."""

import json

import numpy as np
import openpyxl
import pytest
import tifffile
from PIL import Image
from spectral.io import envi as spectral_envi
from typer.testing import CliRunner

from palmlab.api import PalmlabError, Study, convert, open_cube
from palmlab.cli.main import app
from palmlab.exchange.importing import find_samples
from palmlab.recognition.roi.extract import extract
from palmlab.rig.voltages import read_voltage_table
from palmlab.storage.formats.options import parse_options
from palmlab.storage.manifest import open_sample
from palmlab_simulators.hand.scene import HandScene
from tests.storage.odd_files import CUBE, NM, assert_reads, listed, read, write_envi, write_images

HAND_NM = [580, 700, 760, 880]
RGB = (CUBE[:3] // 16).astype("u1")


@pytest.fixture(scope="module")
def hand():
    scene = HandScene("P001", "right", session=1, placement=1)
    return np.stack([scene.reflectance(nm, 0, (320, 320)) for nm in HAND_NM]).astype("f4")


@pytest.fixture
def study(tmp_path):
    return Study.create(tmp_path / "study")


def rois_of(path):
    with open_cube(path) as cube:
        return extract(cube).rois


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


@pytest.mark.parametrize("missing", [-9999, np.nan, -3.40282e38, np.inf])
def test_missing_pixels_leave_the_same_palm(tmp_path, hand, missing):
    holed = hand.copy()
    holed[:, :, :6] = holed[:, 3::17, 5::13] = holed[:, :, 150] = missing
    path = write_envi(tmp_path / "holed.hdr", holed, HAND_NM, f"data ignore value = {missing}")
    clean = rois_of(write_envi(tmp_path / "clean.hdr", hand, HAND_NM))
    assert np.abs(rois_of(path) - clean).mean() < 0.005
    assert np.abs(rois_of(path) - clean).max() < 0.1
    assert np.array_equal(np.isnan(read(path)[0]), holed != hand)


def test_scaled_reflectance_with_a_bad_band_is_imported_and_exported(tmp_path, hand, study):
    stored = (hand * 10000).round().astype("i2")
    stored[:, 0, 0] = -1
    more = "reflectance scale factor=10000\nbbl={0,1,1.0,1}\nfwhm={5,6,7,8}\ndata ignore value=-1"
    path = write_envi(tmp_path / "in/P1.hdr", stored, HAND_NM, more)
    expected = np.where(stored < 0, np.nan, stored / 10000).astype("f4")
    assert study.import_(path.parent, pattern="{subject}.hdr").without_roi == 0
    (record,) = study.cubes()
    for extension in (".h5", ".hdr", ".ome.tif"):
        for source in (path, study.path(record)):
            copy, *_ = convert(source, tmp_path / f"{source.stem}{extension}")
            assert_reads(copy, expected[1:], HAND_NM[1:])
            with open_cube(copy) as cube:
                assert (cube.info.values, cube.info.fwhm_nm) == ("reflectance", (6, 7, 8))
    header = spectral_envi.read_envi_header(str(tmp_path / "P1.hdr"))
    assert (header["reflectance scale factor"], header["data ignore value"]) == ("10000", "-1")
    assert (header["bbl"], header["fwhm"]) == (["0", "1", "1", "1"], ["5.0", "6.0", "7.0", "8.0"])
    assert np.array_equal(tifffile.imread(tmp_path / "P1.ome.tif"), expected, equal_nan=True)
    assert study.identify(path).decision != "unusable"


@pytest.mark.parametrize(("kind", "values"), [("data", "counts"), ("data reflectance", "reflectance")])
def test_gains_and_offsets(tmp_path, kind, values):
    gains, offsets = np.arange(1, 6) / 4, np.arange(5) - 2
    more = f"{kind} gain values={listed(gains)}\n{kind} offset values={listed(offsets)}\nfwhm={{0.005}}"
    path = write_envi(tmp_path / "a.hdr", CUBE, [nm / 1000 for nm in NM], more)
    for copy in (path, convert(path, tmp_path / "b.hdr")[0]):
        assert_reads(copy, (CUBE * gains[:, None, None] + offsets[:, None, None]).astype("f4"))
        with open_cube(copy) as cube:
            assert (cube.info.values, cube.info.fwhm_nm) == (values, (5,) * 5)


@pytest.mark.parametrize(
    ("wavelengths", "more", "expected_nm"),
    [
        (None, f"band names={listed(f'{nm:g} nm' for nm in NM)}", NM),
        (None, f"band names={listed(f'Band {n} ({nm / 1000} Micrometers)' for n, nm in enumerate(NM))}", NM),
        (None, f"band names={listed(range(401, 406))}", None),
        (None, f"band names={listed(f'{nm:g}-{nm + 9:g} nm' for nm in NM)}", None),
        (NM, "z plot titles = {Wavenumbers (cm-1), Absorbance}", None),
    ],
)
def test_envi_wavelengths_that_lie_elsewhere(tmp_path, wavelengths, more, expected_nm):
    assert_reads(write_envi(tmp_path / "a.hdr", CUBE, wavelengths, more), CUBE, expected_nm)


def test_a_stack_takes_its_wavelengths_from_the_option(tmp_path, study):
    (folder := tmp_path / "in").mkdir()
    tifffile.imwrite(folder / "P1.tif", CUBE)
    command = ("import", study.folder, folder, "--pattern", "{subject}.tif", "--roi", "--json")
    assert "--wavelengths" in json.loads(run(*command).stdout)["failed"][0]["reason"]
    assert run(*command, "--wavelengths", "500,500").exit_code == 2
    assert run(*command, "--wavelengths", "900,500-800:100").exit_code == 0
    assert_reads(study.path(study.cubes()[0]), CUBE, [900, *NM[:4]])
    assert run("convert", folder / "P1.tif", tmp_path / "a.h5", "--wavelengths", "500-900:100").exit_code == 0
    assert_reads(tmp_path / "a.h5")
    for given, message in ((NM[:4], "holds 5 bands, not 4"), (NM[::-1], "states 500, 600")):
        with pytest.raises(PalmlabError, match=message):
            open_cube(tmp_path / "a.h5", wavelengths_nm=given)


def test_a_line_scanners_references_are_no_volunteers(tmp_path, study):
    capture = write_envi(tmp_path / "in/V1_1/capture/V1_1.hdr", CUBE)
    for name, lines in (("DARKREF", [90, 110]), ("WHITEREF", [4000])):
        write_envi(capture.with_name(f"{name}_V1_1.hdr"), np.tile(np.uint16(lines)[:, None], (5, 1, 26)))
    result = study.import_(tmp_path / "in", pattern="*/capture/{subject}_{sample}.hdr", roi=True)
    (record,) = study.cubes()
    assert (record.label.subject, result.unmatched) == ("V1", ())
    with open_cube(study.path(record)) as cube:
        assert np.array_equal(cube.array(), CUBE)
        assert np.allclose(cube.corrected(2, slice(5, 9), slice(3, 8)), (CUBE[2, 5:9, 3:8] - 100) / 3900)
    for number, source in enumerate((capture, study.path(record))):
        copy, *_ = convert(source, tmp_path / f"{number}.hdr", reflectance=True)
        assert np.allclose(read(copy)[0], (CUBE - 100) / 3900)
    write_envi(capture.with_name("WHITEREF_V1_1.hdr"), CUBE[:, :, :9])
    with pytest.raises(PalmlabError, match=r"WHITEREF_V1_1\.hdr has other bands or another width"):
        open_cube(capture)


def test_a_folders_references_do_not_correct_its_results_again(tmp_path):
    for name, level in (("darkReference", 100), ("whiteReference", 4000)):
        write_envi(tmp_path / f"{name}.hdr", np.full((5, 2, 26), level, "u2"))
    raw, result = write_envi(tmp_path / "raw.hdr", CUBE), write_envi(tmp_path / "rf.hdr", CUBE.astype("f4"))
    with open_cube(raw) as counts, open_cube(result) as reflectance:
        assert np.allclose(counts.corrected(0), (CUBE[0] - 100) / 3900)
        assert reflectance.references is None


def test_a_white_reference_at_another_exposure(tmp_path):
    capture = write_envi(tmp_path / "a.hdr", CUBE, more="tint = 20")
    for name, level, ms in (("DARKREF", 100, 20), ("WHITEREF", 2080, 10), ("WHITEDARKREF", 80, 10)):
        write_envi(tmp_path / f"{name}_a.hdr", np.full((5, 1, 26), level, "u2"), more=f"tint = {ms}")
    with open_cube(capture) as cube:
        assert np.allclose(cube.corrected(0), (CUBE[0] - 100) / 4000)


@pytest.mark.parametrize("name", ["a.png", "a.bmp", "a.tif", "a.ppm"])
def test_a_colour_image_offers_its_channels(tmp_path, name):
    Image.fromarray(np.moveaxis(RGB, 0, -1)).save(path := tmp_path / name)
    assert_reads(path, RGB, [620, 530, 460], wavelengths_nm=[620, 530, 460])
    assert_reads(path, RGB[::-1], [460, 530, 620], wavelengths_nm=[460, 530, 620])
    assert_reads(path, RGB, [700, 800, 900], wavelengths_nm=[700, 800, 900])
    assert_reads(path, RGB[[2, 0]], [850, 660], wavelengths_nm={"blue": 850, "R": 660})

    def listed_as(*bands):
        rows = "".join(f"{name},A,1,1,{band}\n" for band in bands)
        (tmp_path / "m.csv").write_text(f"path,subject,session,sample,wavelength_nm,channel\n{rows}")
        with open_sample(find_samples(tmp_path / "m.csv", None)[0][0]) as cube:
            return cube.array()

    assert np.array_equal(listed_as(620, 460, 530), RGB[::-1])
    assert np.array_equal(listed_as("700,green", "800,blue"), RGB[1:])
    with pytest.raises(PalmlabError, match="add a channel column"):
        listed_as(700, 800, 900)
    for mode in ("L", "RGB"):
        Image.fromarray(RGB[0]).convert(mode).save(path)
        assert np.array_equal(listed_as("660,red"), RGB[:1])
        with pytest.raises(PalmlabError, match="is grey"):
            listed_as(620, 460, 530)


def test_a_tint_in_a_palette_is_no_measurement(tmp_path):
    image = Image.fromarray(RGB[0])
    image.putpalette(np.outer(np.arange(256), [0, 1, 0]).astype("u1").tobytes())
    image.save(tmp_path / "a.png")
    assert_reads(tmp_path / "a.png", RGB[:1], None)


def labels_in(folder, names, pattern, wavelengths=None):
    write_images(folder, names)
    samples, _ = find_samples(folder, pattern, parse_options(wavelengths, None, None))
    return {
        (s.label.subject, s.label.session, s.label.sample): {
            nm: path.relative_to(folder).as_posix() for path, nm in s.files
        }
        for s in samples
    }


@pytest.mark.parametrize("wavelengths", ["red=660, green=525, blue=470, NIR=880", "880,660,525,470"])
def test_bands_as_folders_of_colours(tmp_path, wavelengths):
    colours = {470: "Blue", 525: "Green", 660: "Red", 880: "NIR"}
    names = [f"{colour}/0001/{session}_01.jpg" for colour in colours.values() for session in (1, 2)]
    assert labels_in(tmp_path, names, "{band}/{subject}/{session}_{sample}.jpg", wavelengths) == {
        ("0001", session, 1): {nm: f"{colour}/0001/{session}_01.jpg" for nm, colour in colours.items()}
        for session in (1, 2)
    }


def test_numbered_bands(tmp_path):
    names, pattern = [f"p1/band_{number}.png" for number in ("01", "2", "10")], "{subject}/band_{band}.png"
    assert labels_in(tmp_path, names, pattern, "700,500,600") == {
        ("p1", 1, 1): dict(zip((700, 500, 600), names, strict=True))
    }
    for wavelengths in (None, "500,600", "red=660"):
        with pytest.raises(PalmlabError, match=r"3 bands \(1, 2, 10\)"):
            labels_in(tmp_path, names, pattern, wavelengths)


@pytest.mark.parametrize(
    "sessions", [{"F": 1, "S": 2}, {"S": 2}, {"a": 1, "C": 3, "f": 6}, {"First": 1, "second": 2}]
)
def test_sessions_as_letters(tmp_path, sessions):
    names = [f"PolyU_001_{letter}_01.bmp" for letter in (*sessions, "L")]
    assert labels_in(tmp_path, names, "PolyU_{subject}_{session}_{sample}.bmp") == {
        ("001", number, 1): {None: f"PolyU_001_{letter}_01.bmp"} for letter, number in sessions.items()
    }


def test_a_running_number(tmp_path):
    names = [f"session{session}/{number:05}.tiff" for session in (1, 2) for number in range(1, 21)]
    found = labels_in(tmp_path, names, "session{session}/{running:10}.tiff")
    assert set(found) == {(p, s, n) for p in ("001", "002") for s in (1, 2) for n in range(1, 11)}
    assert found["001", 2, 10] == {None: "session2/00010.tiff"}
    with pytest.raises(PalmlabError, match="running:10 from 0"):
        labels_in(tmp_path, ["0.png", "10.png"], "{running:10}.png")
    assert set(labels_in(tmp_path, [], "{running:10 from 0}.png")) == {("001", 1, 1), ("002", 1, 1)}


@pytest.mark.parametrize("name", ["P1.gif", "deeper/P1.png"])
def test_a_pattern_that_fits_nothing_fails(tmp_path, study, name):
    write_images(tmp_path / "in", [name])
    for more in ([], ["--dry-run"]):
        result = run("import", study.folder, tmp_path / "in", "--pattern", "{subject}", *more)
        assert result.exit_code == 1
        assert "fits the pattern" in result.stderr


@pytest.mark.parametrize("name", ["m.xlsx", "windows.csv", "unicode.txt"])
def test_a_manifest_from_excel(tmp_path, name):
    rows = [
        ["path", "subject", "session", "sample", "Wavelength", "note"],
        ["pâle.png", 12, 1, 1, 700, "21 °C"],
    ]
    rows.append(["DARKREF_pâle.hdr", "DARKREF", 1, 1, "", ""])
    if name == "m.xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(tmp_path / name)
    else:
        mark, encoding = (",", "cp1252") if name == "windows.csv" else ("\t", "utf-16")
        (tmp_path / name).write_bytes(
            "".join(mark.join(map(str, row)) + "\r\n" for row in rows).encode(encoding)
        )
    (sample,), _ = find_samples(tmp_path / name, None)
    assert (sample.label.subject, sample.files) == ("12", ((tmp_path / "pâle.png", 700),))


@pytest.mark.parametrize(
    "text",
    [
        "At 25 °C\nwavelength_nm,v1,v2,v3,v4\n420,1,2,3,4\n700,2,3,4,5",
        "Wavelength (nm),V1 (V),V2 (V),V3 (V),V4 (V)\n420,1,2,3,4\n700,2,3,4,5",
        "wavelength_nm,v1,v2,v3,v4\nnm,V,V,V,V\n420,1,2,3,4\n700,2,3,4,5",
        "Wavelength [µm],V1 [mV],v2_volts,V3/V,V4\n,,,,mV\n0.42,1000,2,3,4000\n0.7,2000,3,4,5000",
    ],
)
def test_a_voltage_table_with_units(tmp_path, text):
    (tmp_path / "plain.csv").write_text("wavelength_nm,v1,v2,v3,v4\n420,1,2,3,4\n700,2,3,4,5")
    (tmp_path / "a.csv").write_bytes(text.encode("cp1252"))
    assert read_voltage_table(tmp_path / "a.csv") == read_voltage_table(tmp_path / "plain.csv")


def test_a_files_text_cannot_command_the_terminal(tmp_path):
    path = write_envi(tmp_path / "a.hdr", CUBE, more="interleave = \x1b]title\x07\x9b2J\u202e")
    shown = run("convert", path, tmp_path / "b.h5").stderr
    assert r"\x1b]title\x07\x9b2J\u202e" in shown
