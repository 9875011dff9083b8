import cv2
import numpy as np
import pytest

from palmlab.analysis.answers import Claim
from palmlab.core.cube import ArrayCube
from palmlab.core.monitor import Monitor
from palmlab.station.identify import recognise_live
from palmlab.storage.cube_file import CubeFile, write_cube
from palmlab.study.settings import adopt_bands
from palmlab.study.volunteers import enrol
from palmlab_simulators.hand.scene import Spoil
from tests.support import ok, refused, showing, take

FIRST, SECOND = "Va-7731", "Vb-5519"


def live(station, *shown, claim=None, **scene):
    return recognise_live(station, showing(station, *shown, **scene), Monitor(), claim)


def test_live_decisions(station):
    answer = live(station, SECOND, "right")
    assert (answer.decision, answer.subject, answer.hand, answer.liveness.verdict) == (
        "match",
        SECOND,
        "right",
        "live",
    )
    assert len(answer.candidates) == 4
    assert answer.simulated
    assert live(station, "stranger").decision == "unknown"
    assert live(station, FIRST, spoil=Spoil(absent=True)).decision == "unusable"
    for material in ("print", "plastic", "silicone"):
        fake = live(station, FIRST, material=material)
        assert (fake.decision, fake.subject, fake.liveness.verdict) == ("spoof", None, "spoof")
    assert live(station, FIRST, "left", claim=Claim(FIRST, "left")).decision == "match"
    assert live(station, FIRST, "right", claim=Claim(FIRST, "left")).decision == "no_match"
    assert live(station, SECOND, "left", claim=Claim(FIRST, "left")).decision == "no_match"
    assert len(station.study.registry.cubes()) == 8


@pytest.mark.parametrize(
    ("check_fakes", "frames", "liveness"), [(True, 5, "live"), (False, 2, "not_checked")]
)
def test_a_live_sweep_takes_only_the_adopted_bands(station, check_fakes, frames, liveness):
    adopt_bands(station.study, [700, 960], check_fakes=check_fakes)
    answer = live(station, FIRST)
    assert (answer.subject, answer.bands_nm, answer.liveness.verdict) == (FIRST, (700, 960), liveness)
    assert station.frames.frames_put == frames


def test_a_new_cube_joins_the_gallery_whatever_its_bands(station):
    enrol(station.study, "Vc", "v1")
    assert live(station, "Vc", "left").decision == "unknown"
    assert take(station, "Vc", "left", 1, bands_nm=[760]).usable
    assert live(station, "Vc").subject == "Vc"
    assert live(station, FIRST).subject == FIRST


def test_the_commands(study):
    path = study.cube_path(study.registry.cubes(SECOND)[0].cube_id)
    found = ok("identify", study.folder, path)
    assert [found[key] for key in ("decision", "subject", "hand", "liveness")] == [
        "match",
        SECOND,
        "left",
        "live",
    ]
    assert ok("identify", study.folder, "--as", FIRST.lower())["subject"] == FIRST
    assert ok("verify", study.folder, SECOND, "--hand", "left", path)["decision"] == "match"
    assert ok("verify", study.folder, FIRST, "--hand", "left", path)["decision"] == "no_match"
    assert "--hand" in refused("verify", study.folder, FIRST, path)
    assert "not enrolled" in refused("verify", study.folder, "Vz", path)
    assert "between 0 and 1" in refused("identify", study.folder, path, "--false-match-rate", 5)


def test_a_featureless_roi_is_unusable(study, tmp_path):
    cv2.imwrite(str(tmp_path / "flat.png"), np.full((128, 128), 90, np.uint8))
    assert (
        ok("identify", study.folder, tmp_path / "flat.png", "--roi", "--wavelength", 700)["decision"]
        == "unusable"
    )


def test_an_empty_gallery_knows_nobody(study, empty):
    assert (
        ok("identify", empty.folder, study.cube_path(study.registry.cubes()[0].cube_id))["decision"]
        == "unknown"
    )


def test_bands_that_do_not_match_the_gallery(study, tmp_path):
    with CubeFile(study.cube_path(study.registry.cubes()[0].cube_id)) as cube:
        write_cube(tmp_path / "other.h5", ArrayCube(cube.array()[:2], np.array([431.0, 441.0])))
        cv2.imwrite(str(tmp_path / "lone.png"), cube.band(1))
    assert "cube has 431, 441 nm and the gallery has 580" in refused(
        "identify", study.folder, tmp_path / "other.h5"
    )
    assert "--wavelength" in refused("identify", study.folder, tmp_path / "lone.png")
    found = ok("identify", study.folder, tmp_path / "lone.png", "--wavelength", 700)
    assert (found["subject"], found["liveness"]) == (FIRST, "not_checked")
