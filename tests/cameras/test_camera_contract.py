"""What every camera driver must do."""

import sys

import pytest

from palmlab.core.clock import RealClock
from palmlab.core.errors import DeviceError
from palmlab_drivers.cameras.micromanager import MicroManagerCamera, MicroManagerSettings
from palmlab_drivers.cameras.pco_camera import PcoCamera, PcoSettings
from palmlab_drivers.contract import CameraContract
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
    "no layer bits": ({"layer_bits": 0}, {}),
    "a warning from every call": ({"warning_code": 0xC0003001}, {}),
    "single exposures": ({"mode_0": "refused"}, {"run_mode": 4}),
    "free runs only": ({"mode_4": "refused", "mode_0": "newest"}, {}),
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


class TestContract(CameraContract):
    def test_it_is_cropped_and_has_twelve_bits(self, camera):
        assert (snap(camera).shape, camera.full_scale_counts) == (CROP, 4095)

    def test_a_second_reading_says_what_is_missing(self, camera):
        snap(camera)
        with pytest.raises(DeviceError, match="no exposure"):
            camera.read_frame()
