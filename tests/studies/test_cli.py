import json
import signal
import subprocess
import sys
import time

import h5py
import pytest

from palmlab.core.bands import parse_bands
from palmlab.core.errors import InputError
from palmlab.core.version import __version__
from palmlab.demo.demo import Demo
from palmlab.rig.install import example_rigs
from tests.support import SMALL_RIG, ok, palmlab, refused, start


def test_the_demo_answers_every_trial_rightly(processes, tmp_path):
    result = ok("demo", tmp_path / "demo")
    assert (result["study"], result["correct"], result["trials"]) == (str(tmp_path / "demo"), 8, 8)
    assert len(ok("list", tmp_path / "demo")["cubes"]) == 20
    assert ok("evaluate", tmp_path / "demo")["rank1"] == 1


def test_the_demo_opens_no_window_that_nobody_could_see(tmp_path, monkeypatch):
    monkeypatch.setenv("QT_QPA_PLATFORM", "offscreen")
    monkeypatch.setattr("palmlab.demo.demo.run_demo", lambda *_: Demo(tmp_path, 8, 8))
    monkeypatch.setattr("palmlab.gui.launch.launch", lambda _: pytest.fail("The window was opened."))
    assert "8 of 8" in palmlab("demo").out


def test_help_and_list_load_nothing_heavy(study):
    script = (
        "import sys; from palmlab.cli.main import app;"
        f"[app(words, standalone_mode=False) for words in (['--help'], ['list', {str(study.folder)!r}])];"
        "print({'numba', 'h5py', 'cv2', 'scipy', 'PySide6', 'matplotlib', 'numpy'} & "
        "set(sys.modules))"
    )
    printed = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout
    assert "Va-7731" in printed
    assert printed.endswith("set()\n")


def test_usage_and_version(tmp_path):
    assert palmlab("--version").out == f"palmlab {__version__}\n"
    for words in (["nonsense"], ["capture", tmp_path], ["evaluate", tmp_path, "--bands", "red"]):
        assert palmlab(*words).status == 2


@pytest.mark.parametrize("text", ["", "0", "700-600", "700-800:0", "nan", "1e3", "-700", "10-99999:1"])
def test_band_lists_that_mean_nothing_are_refused(text):
    with pytest.raises(InputError, match="not a wavelength"):
        parse_bands(text)


def test_a_faulty_rig_file_leaves_no_study(tmp_path):
    (tmp_path / "rig.toml").write_text(SMALL_RIG.replace("settling_s", "setling_s"))
    assert "settling_s" in refused("init", tmp_path / "study", "--rig", tmp_path / "rig.toml")
    assert not (tmp_path / "study").exists()


def test_doctor_and_a_real_rig_that_is_not_there(study, tmp_path):
    assert ok("doctor", study.folder, "--transcript", tmp_path / "wire.txt")["ok"]
    assert "ldd:" in (tmp_path / "wire.txt").read_text("utf-8")
    real = tmp_path / "real.toml"
    real.write_text(
        f"[filter]\ndriver = 'kurios'\nport = '{tmp_path / 'no-port'}'\n"
        f"[camera]\ndriver = 'sensicam'\ndll = '{tmp_path / 'sen_cam.dll'}'\n"
    )
    assert "never be analysed together" in refused("rig", study.folder, real)
    assert not ok("init", tmp_path / "real", "--rig", real)["simulated"]
    outcome = palmlab("doctor", tmp_path / "real", "--json")
    assert (outcome.status, outcome.json["ok"]) == (1, False)
    assert {"filter", "camera"} <= {
        check["name"].lower() for check in outcome.json["checks"] if not check["ok"]
    }
    assert "--step white" in refused("calibrate", tmp_path / "real")
    assert "could not be opened" in refused("calibrate", tmp_path / "real", "--step", "white")


def test_example_rigs_are_written_and_never_overwritten(tmp_path):
    assert str(tmp_path / "simulated.toml") in ok("rig-examples", tmp_path)["files"]
    assert "exists already" in refused("rig-examples", tmp_path)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no pty")
def test_a_whole_cube_from_micro_managers_demo_camera(tmp_path):
    pytest.importorskip("pymmcore_plus")
    rig = next(path for name, path in example_rigs().items() if "demo" in name)
    ok("init", tmp_path / "study", "--rig", rig)
    ok("enrol", tmp_path / "study", "X", "--consent", "v1")
    arguments = ("capture", tmp_path / "study", "X", "--hand", "left", "--session", 1, "--json")
    printed, errors = start(*arguments, "--uncalibrated").communicate(timeout=200)
    result = json.loads(printed)
    assert result["simulated"], errors
    with h5py.File(result["cubes"][0]["path"]) as file:
        assert file["cube"].shape == (69, 1002, 1004)
    assert ok("list", tmp_path / "study")["cubes"][0]["status"] == "uncalibrated"


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot signal one process")
def test_ctrl_c_keeps_the_sweep_and_says_so(study):
    arguments = (
        "capture",
        study.folder,
        "Va-7731",
        "--hand",
        "left",
        "--session",
        2,
        "--count",
        500,
        "--json",
    )
    with start(*arguments) as child:
        while len(study.registry.cubes()) < 9 and child.poll() is None:
            time.sleep(0.02)
        child.send_signal(signal.SIGINT)
        printed, errors = child.communicate(timeout=100)
    assert (child.returncode, "Cancelled" in errors, "Traceback" in errors) == (1, True, False)
    whole = [record for record in study.registry.cubes()[8:] if record.complete]
    assert len(json.loads(printed)["cubes"]) == len(whole) > 0
    assert not study.spools()
