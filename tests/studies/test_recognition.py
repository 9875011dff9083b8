import cv2
import numpy as np
import pytest

from palmlab.analysis.answers import Claim
from palmlab.analysis.identification import recognise_file
from palmlab.core.cube import ArrayCube, CubeInfo
from palmlab.core.errors import CalibrationError, Remedy
from palmlab.core.monitor import Monitor
from palmlab.demo.simulated_operator import SimulatedOperator
from palmlab.recognition.roi.extract import extract
from palmlab.station.calibrate import calibrate
from palmlab.station.capture import expected_sweep_s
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
    for material in ("print", "dark-print", "silicone", "patch"):
        fake = live(station, FIRST, material=material)
        assert (fake.decision, fake.subject, fake.liveness.verdict) == ("spoof", None, "spoof")
    assert live(station, FIRST, material="strips").decision in ("spoof", "unusable")  # They upset tracking.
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


def test_a_wet_copy_that_a_few_bands_would_pass_is_swept_in_more(station):
    def swept(material):
        before = station.frames.frames_put
        return live(station, SECOND, material=material).decision, station.frames.frames_put - before

    assert swept("gelatine") == ("unusable", 5)  # The rig has only six.
    assert "wet copy" in take(station, SECOND, "left", 2, material="gelatine").reason
    calibration = calibrate(station, SimulatedOperator(), Monitor(), bands_nm=range(420, 1101, 10))
    assert [swept("skin"), swept("wet-paper")] == [("match", 5), ("spoof", 5 + 69)]
    full_s = expected_sweep_s(station.rig, calibration.plan(), calibration)
    station.lamps.config = station.lamps.config.model_copy(update={"limit_s": full_s + 0.9})
    assert swept("gelatine") == ("spoof", 5 + 35)


def test_a_rig_without_the_bands_is_refused_before_the_sweep(station):
    calibrate(station, SimulatedOperator(), Monitor(), bands_nm=[700, 880, 960])
    frames = station.frames.frames_put
    with pytest.raises(CalibrationError, match="1030-1100 nm") as refusal:
        live(station, FIRST, material="print")
    assert (refusal.value.remedy, station.frames.frames_put) == (Remedy.ADD_FAKE_BANDS, frames)
    assert "Not checked for fakes" in take(station, FIRST, "left", 1).reason
    adopt_bands(station.study, [], check_fakes=False)
    assert live(station, FIRST).headline.endswith("(not checked for fakes)")


@pytest.mark.parametrize("material", ["print", "dark-print", "patch"])
def test_a_copy_is_not_enrolled(station, material):
    enrol(station.study, "Vc", "v1")
    record = take(station, "Vc", "left", 1, material=material)
    assert (record.verdict, record.reason[:4]) == ("retake", "Fake")


def test_a_cube_that_has_the_bands_and_cannot_be_judged_is_unusable(station, tmp_path):
    with CubeFile(station.study.cube_path(station.study.registry.cubes()[0].cube_id)) as cube:
        dark = ArrayCube(extract(cube).rois / 30, cube.wavelengths_nm, CubeInfo(values="reflectance"))
    write_cube(tmp_path / "dark.h5", dark)
    assert recognise_file(station.study, tmp_path / "dark.h5", cropped=True).decision == "unusable"
    assert live(station, FIRST, spoil=Spoil(brightness=2.5)).decision == "unusable"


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
