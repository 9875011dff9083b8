"""The Sensicam's driver against a real DLL, built from `sen_cam.c`. SEN_CAM_STAND_IN names it."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest

from palmlab.core.clock import RealClock
from palmlab.storage.formats.opening import open_cube
from palmlab_drivers.cameras.sen_cam import SEN_CAM
from palmlab_drivers.cameras.sensicam import Sensicam, SensicamSettings
from palmlab_drivers.contract import CameraContract
from tests.support import ok, palmlab

DLL = os.environ.get("SEN_CAM_STAND_IN", "")
pytestmark = pytest.mark.skipif(
    sys.platform != "win32" or not DLL, reason="It needs Windows and the stand-in DLL"
)


@pytest.fixture(params=[0, 4])
def run_mode(request, monkeypatch):
    monkeypatch.setenv("STAND_IN_RUN_MODE", str(request.param))
    return request.param


def new_study(folder, run_mode):
    (folder / "rig.toml").write_text(
        '[filter]\ndriver = "d30x0"\nport = "simulated"\nsettling_s = 0.01\n[lamp]\nlimit_s = 600\n'
        f"[camera]\ndriver = 'sensicam'\ndll = '{DLL}'\nrun_mode = {run_mode}\n",
        "utf-8",
    )
    ok("init", folder / "study", "--rig", folder / "rig.toml")
    return folder / "study"


class TestContract(CameraContract):
    @pytest.fixture
    def camera(self, run_mode):
        camera = Sensicam(SEN_CAM.load(Path(DLL)), RealClock(), SensicamSettings(run_mode=run_mode))
        yield camera
        camera.close()


def test_a_whole_cube_has_the_first_frame_of_a_new_run_in_every_band(run_mode, tmp_path):
    study = new_study(tmp_path, run_mode)
    ok("doctor", study)
    ok("enrol", study, "P001", "--consent", "v1")
    palmlab(
        "capture", study, "P001", "--hand", "left", "--session", "1", "--uncalibrated"
    )  # It sees no hand.
    (path,) = (study / "cubes").iterdir()
    with open_cube(path) as cube:
        assert cube.shape == (69, 1002, 1004) and cube.info.complete
        runs, earlier_frames, exposures_ms = np.array(
            [cube.band(band, np.s_[:1])[0, :3] for band in range(69)]
        ).T
        assert (np.diff(runs) == 1).all() and not earlier_frames.any()
        assert np.allclose(exposures_ms, cube.exposures_s * 1e3)


def test_doctor_names_the_run_mode_that_works(run_mode, tmp_path):
    outcome = palmlab("doctor", new_study(tmp_path, 4 - run_mode), "--json")
    assert outcome.status == 1 and f"set run_mode = {run_mode}" in outcome.out
