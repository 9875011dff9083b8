"""Faults of the filter and the lamps, and the sensor's pattern, through the commands."""

import shutil
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest

from palmlab import api
from palmlab.analysis.pixel_references import with_pixel_references
from palmlab.core.cube import ArrayCube, CubeInfo
from palmlab.core.references import STACK_NAMES
from palmlab.storage.cube_file import CubeFile, write_cube
from palmlab.study.rig_file import newest_calibration
from palmlab_simulators.hand.roi_cube import roi_cube
from tests.scene.measured import NM, mean_spectrum
from tests.support import BANDS_NM, SMALL_RIG, calibrated_study, ok, palmlab, refused, take

MANY_BANDS = SMALL_RIG.replace(str(list(BANDS_NM)), str(list(range(440, 1081, 20)))).replace(
    "400, 400", "256, 256"
)


def add_fault(study, line):
    study.rig_file.write_text(f"{study.rig_file.read_text('utf-8')}\n{line}\n", "utf-8")


@pytest.mark.parametrize(
    ("fault", "words"), [("stuck_from_nm = 900", "stuck"), ("light_after_calibration = 0.8", "80%")]
)
def test_a_faulty_rig_gives_a_retake_and_names_nobody(study, fault, words):
    add_fault(study, fault)
    (cube,) = ok("capture", study.folder, "Va-7731", "--hand", "left", "--session", 2)["cubes"]
    assert cube["verdict"] == "retake" and words in cube["reason"]
    inspected = ok("inspect", cube["path"])
    assert (inspected["verdict"], inspected["reason"]) == ("retake", cube["reason"])
    answer = ok("identify", study.folder, cube["path"])
    assert answer["decision"] == "unusable" and words in answer["reason"]


def test_inspect_gives_each_figure_for_a_cube_away_from_its_study(study, tmp_path):
    path = shutil.copy(study.cube_path(study.registry.cubes()[0].cube_id), tmp_path)
    found = ok("inspect", path)
    assert (found["verdict"], found["liveness"], found["wavelength_error_nm"]) == ("pass", "live", None)
    assert found["light"] == pytest.approx([1] * len(BANDS_NM), abs=0.005)
    assert found["saturation"] == [0] * len(BANDS_NM)
    assert min(found["sharpness"]) > 0.5 and 0 < max(found["movement_px"]) < 1
    assert api.inspect(path).summary()["sharpness"] == found["sharpness"]
    said = palmlab("inspect", path).out
    assert said.startswith("PASS.\n") and "Cannot be told" in said and "SIMULATED" in said


def test_inspect_takes_any_file(tmp_path):
    spectrum = mean_spectrum(roi_cube("a", "left", 1, 1, NM))
    texture = np.random.default_rng(0).normal(1, 0.05, (128, 128))
    stuck = np.minimum(np.arange(len(NM)), 40)
    cases = {"right": (spectrum, NM), "wrong": (spectrum, NM - 20), "stuck": (spectrum[stuck], NM)}
    for name, (values, nm) in cases.items():
        with h5py.File(tmp_path / f"{name}.h5", "w") as file:
            file["cube"], file["wavelength_nm"] = np.float32(values[:, None, None] * texture), nm
    right, wrong, stuck = (ok("inspect", tmp_path / f"{name}.h5", "--roi") for name in cases)
    assert (right["verdict"], wrong["verdict"], stuck["verdict"]) == ("pass", "retake", "retake")
    assert wrong["wavelength_error_nm"] - right["wavelength_error_nm"] == pytest.approx(20, abs=1)
    assert stuck["repeated_nm"] == NM[41:].tolist()
    assert "palm was not found" in ok("inspect", tmp_path / "right.h5")["reason"]
    write_cube(
        tmp_path / "none.h5", ArrayCube(np.ones((0, 4, 4), np.uint16), [], CubeInfo(ending="cancelled"))
    )
    assert "incomplete" in ok("inspect", tmp_path / "none.h5")["reason"]
    assert "missing.h5" in refused("inspect", tmp_path / "missing.h5")


def test_a_failed_check_of_the_wavelengths_stops_captures_until_one_passes(tmp_path):
    study = calibrated_study(tmp_path / "study", MANY_BANDS)
    ok("enrol", study.folder, "V1", "--consent", "v1")
    add_fault(study, "wavelength_error_nm = 20")
    outcome = palmlab("calibrate", study.folder, "--step", "wavelengths", "--json")
    assert (outcome.status, outcome.json["ok"]) == (1, False)
    assert outcome.json["wavelength_error_nm"] == pytest.approx(20, abs=8)
    assert Path(outcome.json["plot"]).stat().st_size > 10_000
    ok("calibrate", study.folder, "--bands", "700,960")  # That alone proves nothing of the wavelengths.
    assert "wavelengths are wrong" in refused("capture", study.folder, "V1", "--hand", "left", "--session", 1)
    study.rig_file.write_text(MANY_BANDS, "utf-8")
    assert ok("calibrate", study.folder, "--step", "wavelengths", "--against", "mercury")["ok"]
    assert abs(api.Study(study.folder).check_wavelengths([536.4, 641]).worst_nm) < 1
    assert not newest_calibration(study).axis.problem
    assert not study.registry.cubes() and not study.spools()
    assert ok("check", study.folder)["ok"]


def test_too_few_bands_cannot_check_the_wavelengths_on_a_hand(study):
    assert "cannot be told" in refused("calibrate", study.folder, "--step", "wavelengths")
    assert newest_calibration(study).axis is None


def test_a_study_of_the_first_format_has_every_pixel_corrected(study, station, tmp_path):
    path = study.cube_path(take(station, "Va-7731", "left", 2).cube_id)
    with CubeFile(path) as cube:
        cube.references = replace(cube.references, panel=None)
        expected = cube.corrected(2)
        cube.references = replace(cube.references, **dict.fromkeys(STACK_NAMES))
        write_cube(tmp_path / "old.h5", cube)
    calibration = study.calibration_path(cube.info.calibration_id)
    (tmp_path / "lab" / "cubes").mkdir(parents=True)  # A registry would see that the cube was rewritten.
    with h5py.File(calibration, "r+") as file:
        for name in STACK_NAMES:
            del file.attrs[f"{name}_bin_px"]
    path = shutil.copy(tmp_path / "old.h5", tmp_path / "lab" / "cubes" / "old.h5")
    beside = shutil.copytree(study.calibrations_folder, tmp_path / "lab" / "calibrations")

    def error(path, *near):
        with CubeFile(path) as cube:
            return np.std(with_pixel_references(cube, path, *near).corrected(2) - expected)

    assert error(path) == error(tmp_path / "old.h5", study) < 0.1 * error(tmp_path / "old.h5")
    api.convert(path, tmp_path / "copy.h5")
    assert error(tmp_path / "copy.h5") == error(path)
    (beside / calibration.name).write_bytes(b"damaged")
    assert error(path) == error(tmp_path / "old.h5")
