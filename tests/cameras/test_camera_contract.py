"""What every camera driver must do."""

import sys
import threading

import numpy as np
import pytest

from palmlab.core.clock import RealClock
from palmlab.core.errors import Cancelled, DeviceError, InputError
from palmlab_drivers.cameras.micromanager import MicroManagerCamera, MicroManagerSettings
from palmlab_drivers.cameras.pco_camera import PcoCamera, PcoSettings
from palmlab_simulators.sensicam_sdk import SdkQuirks
from tests.cameras.pco_stand_in import StandIn
from tests.cameras.simulated import SHAPE, lit_path, sensicam, snap

CROP = (60, 72)
SENSICAMS = {
    "sensicam": ({}, {}),
    "padded columns": ({"padded_columns": True}, {}),
    "whole row blocks": ({"whole_row_blocks": True}, {}),
    "no early sizes": ({"sizes_before_setup": False}, {}),
    "high aligned": ({"high_aligned": True}, {"high_aligned": True}),
    "timeout as a warning": ({"timeout_code": 0xC0003002}, {}),
    "timeout unlisted": ({"timeout_code": 0x80002099}, {}),
    "impatient wait": ({"wait_returns_at_once": True}, {}),
    "no source bits": ({"source_bits": 0}, {}),
    "other type word": ({"type_word": 0x27}, {}),
    "no EM gain": ({"takes_em_gain": False}, {}),
    "lagging exposure": ({"lagging_exposure": True}, {"discard_frames": 1}),
}


@pytest.fixture(params=[*SENSICAMS, "pco", "micromanager"])
def camera(request, monkeypatch):
    if request.param == "pco":
        light = lit_path()
        monkeypatch.setitem(sys.modules, "pco", StandIn(light, SHAPE))
        opened = PcoCamera(light.clock, PcoSettings(crop=CROP))
    elif request.param == "micromanager":
        pytest.importorskip("mm_test_adapters")
        properties = {"PixelType": "16bit", "BitDepth": 12, "OnCameraCCDXSize": 76, "OnCameraCCDYSize": 70}
        settings = MicroManagerSettings(adapter="DemoCamera", device="DCam", properties=properties, crop=CROP)
        opened = MicroManagerCamera(RealClock(), settings)
    else:
        quirks, settings = SENSICAMS[request.param]
        opened, _ = sensicam(SdkQuirks(**quirks), crop=CROP, **settings)
    yield opened
    opened.close()


def test_a_frame_is_as_the_camera_describes_it(camera):
    counts = snap(camera)
    assert counts.shape == camera.shape == CROP
    assert counts.dtype == np.uint16 and counts.flags.c_contiguous
    assert 0 < counts.max() <= camera.full_scale_counts == 4095
    assert camera.identity
    assert all(isinstance(value, float) for value in camera.temperatures_c().values())


def test_a_frame_belongs_to_its_caller(camera):
    first = snap(camera, 0.005)
    copy = first.copy()
    snap(camera, 0.02)
    assert np.array_equal(first, copy)


def test_the_first_frame_after_a_change_has_the_new_exposure(camera):
    short, long, long_again = (snap(camera, exposure_s).mean() for exposure_s in (0.005, 0.02, 0.02))
    assert long > 2 * short
    assert long == pytest.approx(long_again, rel=0.1)


def test_an_exposure_as_it_was_rounded_can_be_asked_for_again(camera):
    for exposure_s in (0.0123456789, 0.029):
        rounded_s = camera.start_exposure(exposure_s).exposure_s
        assert rounded_s == pytest.approx(exposure_s, abs=0.0005)
        camera.prepare(0.001)
        assert camera.start_exposure(rounded_s).exposure_s == rounded_s


def test_a_cancelled_frame_is_never_delivered_later(camera):
    expected, cancel = snap(camera, 0.005).mean(), threading.Event()
    cancel.set()
    exposure = camera.start_exposure(0.03)
    with pytest.raises(Cancelled):
        camera.wait_for_exposure(exposure, cancel)
    with pytest.raises(Cancelled):
        camera.read_frame(cancel)
    assert snap(camera, 0.005).mean() == pytest.approx(expected, rel=0.1)


def test_a_frame_is_read_once(camera):
    snap(camera)
    with pytest.raises(DeviceError, match="no exposure"):
        camera.read_frame()


@pytest.mark.parametrize("exposure_s", [0, 1e5, float("nan")])
def test_an_impossible_exposure_is_refused(camera, exposure_s):
    with pytest.raises(InputError, match="exposes for"):
        camera.start_exposure(exposure_s)


def test_close_can_be_repeated_and_ends_the_camera(camera):
    camera.close()
    camera.close()
    with pytest.raises(DeviceError):
        snap(camera)
