import shutil

import numpy as np
import pytest

from palmlab.api import Study
from palmlab.core.cube import ArrayCube, CubeInfo
from palmlab.recognition.enrolled_skin import Bands, held_to_enrolled
from palmlab.recognition.liveness import Liveness, check_liveness, tells_wet_copies
from palmlab.storage.cube_file import write_cube
from palmlab.study.folder import StudyFolder
from tests.scene.copies import LIVE_NM, covered, palm, shapes
from tests.support import ok

PRINT = np.array([0.36, 0.6, 0.59, 0.58, 0.58])


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fine") / "study"
    return Study.simulate(folder, palms=2, samples=1, roi=True, bands_nm=list(LIVE_NM))


def identified(study, rois, path, bands_nm=LIVE_NM):
    write_cube(path, ArrayCube(rois, bands_nm, CubeInfo(cropped=True, values="reflectance", simulated=True)))
    return study.identify(path)


@pytest.mark.parametrize(("share", "contrast"), [(0.5, 1), (0.5, 4), (0.4, 4)])
def test_a_mesh_that_the_lens_blends_with_the_skin_is_not_named(study, tmp_path, share, contrast):
    subject = study.cubes()[0].subject
    victim = palm(subject, LIVE_NM)
    mesh = shapes(victim, np.random.default_rng(0))["strips of 2 px"]
    copy = covered(palm("wearer", LIVE_NM), victim, PRINT, mesh, share, contrast=contrast, blur_px=1.2)
    answer = identified(study, copy, tmp_path / "copy.h5")
    assert (answer.decision, answer.subject) == ("unusable", None)
    assert "of the water of the enrolled palm" in answer.reason
    assert identified(study, victim, tmp_path / "own.h5").subject == subject


GELATINE = (1.18, 0.95, 1.03, 0.96, 1.06)


@pytest.mark.parametrize(
    ("change", "comparable", "doubt", "unusable"),
    [
        ((0.8, 0.8, 0.8, 0.8, 0.8), True, False, False),  # Further from the lamps.
        ((0.855, 0.984, 0.979, 0.999, 0.99), True, False, False),  # Flushed.
        ((1, 1, 1, 0.97, 1), True, True, False),
        (GELATINE, True, True, True),
        (GELATINE, False, True, False),
        ((1, 1, 1, 1, 1), False, False, False),
    ],
)
def test_a_spectrum_is_held_to_the_enrolled_palms(change, comparable, doubt, unusable):
    own = Bands(LIVE_NM, palm("victim", LIVE_NM))
    shown = Bands(LIVE_NM, own.rois * np.float32(change)[:, None, None])
    found = held_to_enrolled(Liveness("live", ""), shown, own if comparable else None, 0.2)
    assert (found.wants_more_bands, found.unusable) == (doubt, unusable)


def test_many_bands_tell_a_wet_copy_only_if_they_show_blood():
    assert tells_wet_copies(range(420, 1101, 10))
    assert tells_wet_copies(range(430, 1101, 30))
    for bands_nm in (range(500, 1101, 10), range(420, 1101, 40), range(420, 901, 10), [760]):
        assert not tells_wet_copies(bands_nm)


def test_noise_is_no_palm(tmp_path):
    noise = np.random.default_rng(0).uniform(0.3, 0.6, (1, 128, 128)).astype(np.float32)
    write_cube(tmp_path / "noise.h5", ArrayCube(noise, [700], CubeInfo(values="reflectance")))
    found = ok("inspect", tmp_path / "noise.h5", "--roi")
    assert (found["verdict"], "no texture of skin" in found["reason"]) == ("retake", True)


def enrolled(tmp_path, rois, bands_nm, values="reflectance"):
    write_cube(
        tmp_path / "a.h5", ArrayCube(rois, bands_nm, CubeInfo(cropped=True, values=values, simulated=True))
    )
    (tmp_path / "a.csv").write_text("path,subject,hand,session,sample\na.h5,victim,left,1,1\n", "utf-8")
    study = Study.create(tmp_path / "study")
    study.import_(tmp_path / "a.csv")
    return study


def test_missing_rows_and_dead_bands_neither_refuse_the_owner_nor_let_a_mesh_in(tmp_path):
    bands_nm = np.array([580.0, 700, 850, 880, 960, 970, 980, 1040])
    first = palm("victim", bands_nm, 3)
    first[5, :5], first[6] = np.nan, 0
    study = enrolled(tmp_path, first, bands_nm + (bands_nm == 1040))
    own = palm("victim", bands_nm)
    copy = 0.4 * own + 0.6 * own[3]  # Blended with something that has its lines, and no water.
    own[2] = copy[4] = 0
    assert identified(study, own, tmp_path / "own.h5", bands_nm).subject == "victim"
    assert "of the water" in identified(study, copy, tmp_path / "copy.h5", bands_nm).reason


def test_counts_are_not_taken_for_reflectance_where_there_is_no_cache(tmp_path, monkeypatch):
    lamp = np.float32([900, 1000, 1000, 800, 1000])[:, None, None]
    study = enrolled(tmp_path, palm("victim", LIVE_NM, 3) * lamp, LIVE_NM, "counts")
    shutil.rmtree(study.folder / "cache")
    monkeypatch.setattr(StudyFolder, "writable", False)
    assert identified(Study(study.folder), palm("victim", LIVE_NM), tmp_path / "own.h5").subject == "victim"


def test_absurd_values_are_no_palm(study, tmp_path):
    rois = palm(study.cubes()[0].subject, LIVE_NM)
    rois[0, 60:62, 60:62] = 3e38
    assert identified(study, rois, tmp_path / "own.h5").decision == "unusable"
    assert check_liveness(LIVE_NM, [1e8, 0.44, 0.53, 0.48, 0.53]).verdict == "spoof"
