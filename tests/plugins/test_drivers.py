"""The drivers' registry, and what palmlab does for a plug-in's device and about its mistakes."""

import sys
from contextlib import ExitStack

import numpy as np
import pytest

from palmlab.acquisition.sweep import sweep
from palmlab.core.clock import FastClock
from palmlab.core.errors import BusyError, DeviceDisconnected, DeviceError, InputError
from palmlab.core.plan import Step
from palmlab.devices import Tuning
from palmlab.rig.config import load_rig_file
from palmlab.rig.device_locks import hold_devices
from palmlab.rig.install import install_rig
from palmlab.rig.opening import open_rig
from palmlab.rig.registry import CAMERAS, FILTERS
from palmlab_drivers.contract import CameraContract, FilterContract
from palmlab_simulators.scene import Target
from tests.plugins.rigs import LAB_RIG, write_rig
from tests.rig.samples import SMALL

pytestmark = pytest.mark.usefixtures("lab")
PLAN = (Step(700, 0.005), Step(960, 0.005))


@pytest.fixture
def load(tmp_path):
    return lambda text=LAB_RIG: load_rig_file(write_rig(tmp_path, text))


@pytest.fixture
def rig(load, tmp_path):
    with open_rig(load(), clock=FastClock(), transcript=tmp_path / "wire.txt") as rig:
        rig.light_path.show(Target(0.5))
        yield rig


@pytest.fixture
def add_camera(tmp_path, install):
    def add(name, source, module="stranger"):
        info = tmp_path / module / f"{module}-1.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text(f"Name: {module}\nVersion: 1\n")
        (info / "entry_points.txt").write_text(f"[palmlab.cameras]\n{name} = {module}:Settings\n")
        (info.parent / f"{module}.py").write_text(source)
        sys.modules.pop(module, None)
        install(info.parent)

    return add


class TestCamera(CameraContract):
    @pytest.fixture
    def camera(self, rig):
        return rig.devices.camera


class TestFilter(FilterContract):
    @pytest.fixture
    def tunable(self, rig):
        return rig.devices.filter

    @pytest.fixture
    def moves(self, rig):
        rig.simulators.filter_cable.firmware.move = (moves := []).append
        return moves


def test_every_driver_is_listed_with_a_model_that_a_form_can_be_built_from():
    assert {"labcam", "micromanager", "pco", "sensicam"} <= set(CAMERAS.names())
    assert {"d30x0", "kurios", "labfilter", "text", "varispec"} <= set(FILTERS.names())
    for model in (CAMERAS.models() | FILTERS.models()).values():
        assert all(field["description"] for field in model.model_json_schema()["properties"].values())


def test_simulated_plug_ins_are_labelled_and_transcribed(rig, tmp_path):
    rig.devices.filter.tune(700)
    assert rig.simulated
    assert rig.identities == {"filter": "Simulated: Lab filter", "camera": "Simulated: Lab camera"}
    assert r"b'GO 700.00\r'" in (tmp_path / "wire.txt").read_text("utf-8")


@pytest.mark.parametrize("name", [r"\(COM9\)", r"\(camera\)"])
def test_real_plug_ins_are_locked(load, name):
    real = LAB_RIG.replace('"simulated"', '"COM9"') if "COM" in name else LAB_RIG
    real = real if "COM" in name else real.replace("[sweep]", "simulated = false\n[sweep]")
    with ExitStack() as stack:
        hold_devices(load(real), stack)
        with pytest.raises(BusyError, match=name):
            hold_devices(load(real), stack)


def test_a_plug_ins_own_setting_is_checked_and_counts_for_the_calibration(load):
    assert load(LAB_RIG.replace("[sweep]", "side_px = 64\n[sweep]")).fingerprint != load().fingerprint
    with pytest.raises(InputError, match=r"line 9: camera.side_pix is not a setting. Did you mean side_px\?"):
        load(LAB_RIG.replace("[sweep]", "side_pix = 64\n[sweep]"))


def test_a_plug_ins_file_is_still_found_from_the_study(add_camera, tmp_path):
    source = "import lab_camera\nfrom palmlab_drivers.settings import FilePath\n"
    add_camera("filed", source + "class Settings(lab_camera.LabCameraSettings):\n    lut: FilePath")
    rig_file = write_rig(tmp_path, LAB_RIG.replace('"labcam"', '"filed"\nlut = "a.lut"'))
    assert load_rig_file(install_rig(rig_file, tmp_path / "study")).camera.lut == tmp_path / "a.lut"


@pytest.mark.parametrize(
    "source",
    [
        "import absent_sdk",
        "raise SystemExit",
        "Settings = 3",
        "from palmlab_drivers.cameras.base import CameraSettings as Settings",
    ],
)
def test_one_that_does_not_load_is_named_and_the_rest_work(add_camera, load, source):
    add_camera("broken", source)
    models = CAMERAS.models()
    assert [name for name, model in models.items() if isinstance(model, InputError)] == ["broken"]
    assert load().simulated and load(SMALL).simulated
    with pytest.raises(InputError, match=r"line 7: .* broken driver in stranger cannot be loaded"):
        load(LAB_RIG.replace("labcam", "broken"))


def test_a_name_is_never_taken_over(add_camera, load):
    before = load(SMALL)
    add_camera("sensicam", "from lab_camera import LabCameraSettings as Settings")
    add_camera("labcam", "from lab_camera import LabCameraSettings as Settings", "rival")
    assert load(SMALL) == before
    with pytest.raises(InputError, match="lab_camera and rival each have a driver called labcam"):
        load()


@pytest.mark.parametrize(
    ("method", "stand_in", "message"),
    [
        ("lab_camera.LabCamera.read_frame", lambda *_: np.ones((320, 320)), "labcam .* not a uint16 array"),
        ("lab_camera.LabCamera.read_frame", lambda *_: None, "labcam .* not a uint16 array"),
        ("lab_camera.LabCamera.read_frame", lambda *_: np.ones((2, 3), "u2"), r"labcam .* shape \(2, 3\)"),
        ("lab_camera.LabCamera.read_frame", lambda *_: np.full((320, 320), 5000, "u2"), "above 4095"),
        ("lab_camera.LabCamera._poll", lambda _: np.ones((320, 320)), "float64 frame"),
        ("lab_camera.LabCamera._trigger", lambda _: 1 / 0, "labcam .*ZeroDivisionError"),
        ("lab_camera.LabCamera.start_exposure", lambda *_: None, "labcam .* started None"),
        ("lab_filter.LabFilter.start_tuning", lambda *_: Tuning(550, 0), "labfilter .* asked for 700 nm"),
        ("lab_filter.LabFilter.start_tuning", lambda *_: {}["x"], "labfilter .*KeyError"),
    ],
)
def test_a_mistake_stops_the_sweep_and_gives_no_frame(load, monkeypatch, method, stand_in, message):
    monkeypatch.setattr(method, stand_in)
    frames = []
    with open_rig(load(), clock=FastClock()) as rig, pytest.raises(DeviceError, match=message):
        sweep(PLAN, rig.devices, frames.append)
    assert not frames


@pytest.mark.parametrize("stand_in", [lambda *_: None, lambda *_: 1 / 0])
def test_one_that_does_not_open_is_named(load, monkeypatch, stand_in):
    monkeypatch.setattr("lab_camera.LabCameraSettings.open", stand_in)
    with pytest.raises(DeviceDisconnected, match="The labcam driver failed"):
        open_rig(load(), clock=FastClock())


def test_a_reused_buffer_does_not_overwrite_an_earlier_frame(load, monkeypatch):
    buffer, frames = np.zeros((320, 320), np.uint16), []
    monkeypatch.setattr("lab_camera.LabCamera.read_frame", lambda *_: np.add(buffer, 1, out=buffer))
    with open_rig(load(), clock=FastClock()) as rig:
        sweep(PLAN, rig.devices, frames.append)
    assert [frame.counts.max() for frame in frames] == [1, 2]
