import os
import pickle
import re
import subprocess
import sys
import unicodedata
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from palmlab.core.errors import InputError, StorageError
from palmlab.core.labels import Label
from palmlab.storage.formats.saving import save_cube
from palmlab.storage.manifest import Sample, SampleError, open_sample, read_manifest
from palmlab.storage.name_pattern import match_folder
from tests.storage import samples

HEADER = "path,subject,session,sample,hand,wavelength_nm\n"
CLEAN = HEADER + "Ré/b.png,P 007,1,2,left,880\nRé/a.png,P 007,1,2,left,550.5\nc.h5,007,2,1,,\n"
LABEL = Label("P 007", "left", 1, 2)
BANDS = samples.counts((2, 6, 7))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manifest")
    (folder / "Ré").mkdir()
    Image.fromarray(BANDS[0]).save(folder / "Ré/a.png")
    Image.fromarray(BANDS[1]).save(folder / "Ré/b.png")
    Image.fromarray(BANDS[1, 1:]).save(folder / "small.png")
    Image.fromarray(BANDS[1].astype(np.uint8)).save(folder / "shallow.png")
    save_cube(folder / "c.h5", samples.cube())
    return folder


def read(folder, text):
    (folder / "m.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_manifest(folder / "m.csv")


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).touch()


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN + "Ré/a.png,p007,1,2,L,550.50\n",
        CLEAN.replace("Ré/", unicodedata.normalize("NFD", "./rÉ/")).replace("png", "PNG"),
        "\ufeffPalms, March;;\r\n\r\nSubject;Hand;Session;Sample;Wavelength (nm);Path;Note\r\n"
        "P 007;L;01;2,0;880;Ré\\b.png;ok\r\n;;;;;;\r\np007; Left ;1;2;550,5;Ré\\a.png;\r\n"
        "007;;2;1;;c.h5;\r\n",
    ],
)
def test_manifests_as_people_save_them(folder, text):
    images, whole = read(folder, text)
    assert (images.label, whole.label) == (LABEL, Label("007", None, 2, 1))
    with open_sample(images) as cube:
        assert cube.wavelengths_nm.tolist() == [550.5, 880]
        assert np.array_equal(cube.array(), BANDS)
    with open_sample(whole) as cube:
        assert cube.info == samples.INFO


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("x.png,../x,1,1,,", "'../x' cannot be a volunteer's ID"),
        ("x.png,=1+1,1,1,,", "'=1+1' cannot be a volunteer's ID"),
        ("x.png,<script>,1,1,,", "'<script>' cannot be a volunteer's ID"),
        ("x.png,a,1,1,both,", "'both' is not a hand"),
        ("x.png,a,first,1,,", "session 'first' is not a number"),
        ("x.png,a,1,-1,,", "sample -1 is out of range"),
        ("x.png,a,1,1,,0.55", "0.55 is no wavelength of light in nm"),
        (",a,1,1,,", "path '' names no file"),
        ("x\0.png,a,1,1,,", "path 'x\\x00.png' names no file"),
        ("x.png,p007,1,2,left,880", "x.png has the same subject, hand, session and sample as"),
        ("x.png,p007,1,2,left,", "x.png has the same subject"),
        ("x.png,007,2,1,,700", "x.png has the same subject"),
    ],
)
def test_a_wrong_row_names_its_line(folder, row, message):
    with pytest.raises(InputError, match=re.escape(f"m.csv, line 5: {message}")):
        read(folder, CLEAN + row)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("gone.png", "does not exist"),
        ("x" * 300 + ".png", "too long|does not exist|Check the file"),
        ("small.png", "is 7x5 uint16, but a.png of the same sample is 7x6 uint16"),
        ("shallow.png", "is 7x6 uint8"),
        ("c.h5", "holds 3 bands"),
    ],
    ids=lambda text: text[:12],
)
def test_a_file_that_fails_is_named_when_its_sample_is_opened(folder, name, message):
    (sample,) = read(folder, f"{HEADER}Ré/a.png,a,1,1,,500\n{name},a,1,1,,600")
    with pytest.raises(SampleError, match=message) as raised:
        open_sample(sample)
    assert raised.value.path == folder / name
    assert pickle.loads(pickle.dumps(raised.value)).path == folder / name  # As from a worker process.


def test_a_lone_image_takes_the_listed_wavelength(folder):
    for nm, expected_nm in ((880.0, 880), (None, np.nan)):
        with open_sample(Sample(LABEL, ((folder / "Ré/a.png", nm),))) as cube:
            assert np.array_equal(cube.wavelengths_nm, [expected_nm], equal_nan=True)


@settings(max_examples=150)
@given(
    st.lists(
        st.tuples(
            st.integers(0, len(CLEAN)),
            st.integers(0, 6),
            st.binary(max_size=3) | st.text(',;"\n\r\t\0\\/.=e-09 é٣²', max_size=4).map(str.encode),
        ),
        max_size=4,
    )
)
def test_a_garbled_manifest_gives_samples_or_a_message(folder, edits):
    content = bytearray(CLEAN.encode())
    for at, removed, inserted in edits:
        content[at : at + removed] = inserted
    try:
        found = read(folder, bytes(content))
    except InputError as error:
        assert "m.csv" in str(error)
        return
    assert len({sample.label for sample in found}) == len(found) > 0
    for sample in found:
        with suppress(SampleError), open_sample(sample) as cube:
            assert len(cube.wavelengths_nm) == cube.shape[0]


def test_a_pattern_groups_bands_and_reports_the_rest(tmp_path):
    touch(tmp_path, "a_b_L_1100_02.JPG", "A_B_left_940_2.jpg", "007_r_460_1.jpg", "007_r_WHT_1.jpg")
    touch(tmp_path, "notes.txt", "._007_r_460_1.jpg", "deeper/008_r_460_1.jpg")
    found, unmatched = match_folder(tmp_path, "{subject}_{hand}_{wavelength_nm}_{sample}.jpg")
    assert found == [
        Sample(Label("007", "right", 1, 1), ((tmp_path / "007_r_460_1.jpg", 460),)),
        Sample(
            Label("A_B", "left", 1, 2),
            ((tmp_path / "A_B_left_940_2.jpg", 940), (tmp_path / "a_b_L_1100_02.JPG", 1100)),
        ),
    ]
    assert unmatched == [tmp_path / "007_r_WHT_1.jpg", tmp_path / "deeper/008_r_460_1.jpg"]


@pytest.mark.parametrize("pattern", ["{subject}/s{session} *.h5", "{Subject}\\S{session} {subject} (*)"])
def test_a_pattern_with_folders_and_wildcards(tmp_path, pattern):
    touch(tmp_path, "Zoë/s2 Zoë (x).h5")
    sample = Sample(Label("Zoë", None, 2, 1), ((tmp_path / "Zoë/s2 Zoë (x).h5", None),))
    assert match_folder(tmp_path, pattern) == ([sample], [])


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("{sample}.png", "has no {subject}"),
        ("{subject}_{wavelength}.png", "unknown field, {wavelength}. Use {wavelength_nm},"),
        ("{subject}{sample}_*.png", "fits the pattern as"),
        ("{subject}_*.png", "has the same subject, hand, session and sample"),
        ("*a*b*c*{subject}", "over 3 *"),
    ],
)
def test_a_pattern_that_could_mislabel_is_refused(tmp_path, pattern, message):
    touch(tmp_path, "p12_a.png", "p12_b.png")
    with pytest.raises(InputError, match=re.escape(message)):
        match_folder(tmp_path, pattern)


def test_a_missing_folder_or_manifest_is_named(tmp_path):
    with pytest.raises(StorageError, match=r"gone.*does not exist"):
        match_folder(tmp_path / "gone", "{subject}.png")
    with pytest.raises(StorageError, match=r"gone.*does not exist"):
        read_manifest(tmp_path / "gone.csv")


@pytest.mark.skipif(sys.platform != "linux", reason="Elsewhere the names of files are always Unicode")
def test_accents_in_an_ascii_locale_and_an_empty_cell_from_matlab(tmp_path):
    (tmp_path / "pâle.png").touch()
    (tmp_path / "m.csv").write_text("path,subject,session,sample,wavelength_nm\npâle.png,A,1,1,NaN", "utf-8")
    code = "from palmlab.storage.manifest import *; read_manifest(Path('m.csv'))[0].files[0][0].stat()"
    locale = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=os.environ | locale, check=True)
