import sys
import threading

import pytest

from palmlab.core.clock import RealClock
from palmlab.core.errors import DeviceDisconnected, DeviceError, DeviceTimeout, InputError
from palmlab_drivers.cameras.micromanager import MicroManagerCamera, MicroManagerSettings
from palmlab_drivers.cameras.pco_camera import PcoCamera, PcoSettings
from tests.cameras.pco_stand_in import StandIn
from tests.cameras.simulated import SHAPE, lit_path, snap

DEMO = {"adapter": "DemoCamera", "device": "DCam"}


@pytest.fixture
def pco(monkeypatch):
    stand_in = StandIn(lit_path(), SHAPE)
    monkeypatch.setitem(sys.modules, "pco", stand_in)
    return stand_in


@pytest.fixture
def micromanager():
    pytest.importorskip("mm_test_adapters")
    opened = []

    def open_camera(**settings):
        opened.append(MicroManagerCamera(RealClock(), MicroManagerSettings(**settings)))
        return opened[-1]

    yield open_camera
    for camera in opened:
        camera.close()


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        ("busy", True, DeviceError),
        ("silent", True, DeviceTimeout),
        ("error_code", 0x800A2030, DeviceDisconnected),
        ("error_code", 0x800A2031, DeviceDisconnected),
        ("error_code", 0xA00A3002, DeviceDisconnected),
        ("transfer_error", 0x800A2030, DeviceDisconnected),
    ],
)
def test_pco_faults_are_raised_and_pass(pco, name, value, error):
    camera = PcoCamera(pco.light.clock)
    setattr(pco, name, value)
    with pytest.raises(error):
        snap(camera)
    setattr(pco, name, 0)
    assert snap(camera).any()


def test_a_pco_transfer_error_is_named_at_once(pco):
    camera = PcoCamera(pco.light.clock)
    pco.transfer_error = 0x80032003
    with pytest.raises(DeviceError, match=r"transfer the frame \(error 0x80032003") as raised:
        snap(camera)
    assert raised.type is DeviceError and pco.light.clock.now_s() < 1


def test_a_pco_sensor_that_is_missing_gives_no_temperature(pco):
    assert PcoCamera(pco.light.clock).temperatures_c() == {"camera_electronics": 31.0}


def test_pco_binning_and_roi(pco):
    assert snap(PcoCamera(pco.light.clock, PcoSettings(binning=(1, 2)))).shape == (70, 38)
    pco.stop()
    with pytest.raises(DeviceError, match="ROI and binning"):
        PcoCamera(pco.light.clock, PcoSettings(roi=(1, 1, 999, 8)))
    assert not pco.is_open


def test_a_missing_package_is_named_with_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pco", None)
    monkeypatch.setitem(sys.modules, "pymmcore_plus", None)
    with pytest.raises(DeviceError, match=r"palmlab\[pco\]"):
        PcoCamera(RealClock())
    with pytest.raises(DeviceError, match=r"palmlab\[micromanager\]"):
        MicroManagerCamera(RealClock(), MicroManagerSettings(**DEMO))


def test_the_demo_camera_gives_the_papers_frame_and_may_repeat_it(micromanager):
    size = {"OnCameraCCDXSize": 1004, "OnCameraCCDYSize": 1002}
    camera = micromanager(**DEMO, properties={**size, "PixelType": "16bit", "BitDepth": 12, "StripeWidth": 0})
    for _ in range(3):
        counts = snap(camera, 0.05)
        assert counts.shape == (1002, 1004) and counts.mean() == 1023


def test_micromanager_opens_a_configuration_file(micromanager, tmp_path):
    path = tmp_path / "lab.cfg"
    lines = ["Device,Cam,DemoCamera,DCam", "Property,Core,Initialize,1", "Property,Core,Camera,Cam"]
    path.write_text("\n".join(lines), encoding="ascii")
    camera = micromanager(config_file=path)
    assert (snap(camera).shape, camera.full_scale_counts) == ((512, 512), 255)


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"adapter": "NoSuchAdapter", "device": "X"}, DeviceError, "NoSuchAdapter"),
        ({**DEMO, "properties": {"Colour": 1}}, DeviceError, "Colour"),
        ({**DEMO, "properties": {"PixelType": "32bitRGB"}}, InputError, "monochrome"),
    ],
)
def test_micromanager_mistakes_are_named(micromanager, settings, error, message):
    with pytest.raises(error, match=message):
        micromanager(**settings)


def test_a_failed_snap_does_not_give_the_frame_before(micromanager, monkeypatch):
    camera = micromanager(**DEMO)
    snap(camera)

    def fail():
        raise RuntimeError("Snap failed.")

    monkeypatch.setattr(camera._core, "snapImage", fail)
    with pytest.raises(DeviceError, match="Snap failed"):
        snap(camera)


def test_an_adapter_that_hangs_is_given_up_on(micromanager, monkeypatch):
    camera, release = micromanager(**DEMO), threading.Event()
    camera.prepare(0.01)
    monkeypatch.setattr(camera._core, "snapImage", release.wait)
    monkeypatch.setattr(camera, "_common", MicroManagerSettings(**DEMO, timeout_s=0.05))
    try:
        with pytest.raises(DeviceTimeout):
            snap(camera)
    finally:
        release.set()
