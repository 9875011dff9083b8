import ctypes
import threading

import numpy as np
import pytest

from palmlab.acquisition.sweep import sweep
from palmlab.core.errors import Cancelled, DeviceDisconnected, DeviceError, DeviceTimeout, InputError
from palmlab.core.plan import Step
from palmlab_drivers.cameras import sen_cam
from palmlab_drivers.cameras.sensicam import Sensicam
from palmlab_simulators.scene import Target
from palmlab_simulators.sensicam_sdk import SdkQuirks
from palmlab_simulators.sensor import OFFSET_COUNTS
from tests.cameras.simulated import bench, sensicam, snap


@pytest.fixture
def calls(monkeypatch):
    """Each call into the DLL, with its plain arguments."""
    made, call = [], sen_cam.SenCam.call

    def spy(self, name, *arguments):
        made.append((name, *(value for value in arguments if isinstance(value, int | bytes))))
        return call(self, name, *arguments)

    monkeypatch.setattr(sen_cam.SenCam, "call", spy)
    return made


def test_the_calls_for_a_full_frame_are_those_of_pcos_samples(calls):
    camera, _ = sensicam(SdkQuirks(padded_columns=True), (1002, 1004))
    assert calls[:2] == [("INITBOARD", 0), ("SETUP_CAMERA",)]
    calls.clear()
    assert snap(camera, 0.01).shape == (1002, 1004)
    camera.close()
    assert calls == [
        ("TEST_COC",),
        ("SET_COC", 0, 0, 1, 32, 1, 32, 1, 1, b"0,10,-1,-1"),
        ("GETSIZES",),
        ("RUN_COC", 0),
        ("WAIT_FOR_IMAGE", 150),
        ("READ_IMAGE_12BIT", 0, 1024, 1002),
        ("STOP_COC", 0),
        ("STOP_COC", 0),
        ("CLOSEBOARD",),
    ]


def test_fast_mode_and_gains_have_the_words_of_pcos_headers(calls):
    camera, _ = sensicam(fast=True, extended_gain=True, em_gain=3, roi_blocks=(2, 3, 1, 2), binning=(4, 2))
    assert camera.start_exposure(0.001).exposure_s == 975e-6
    assert ("SET_COC", 0x140100, 0, 2, 3, 1, 2, 2, 4, b"0,975,-1,-1\r\nmg3") in calls
    assert camera.read_frame().shape == camera.shape == (16, 22)


class Speckle:
    def reflectance(self, wavelength_nm, time_s, shape):
        return np.random.default_rng(0).uniform(0, 1, shape).astype(np.float32)


def test_roi_and_crop_show_the_same_part_of_the_picture_unflipped():
    frames = []
    for settings in ({}, {"roi_blocks": (2, 2, 1, 2)}, {"crop": (64, 32), "crop_origin": (0, 32)}):
        camera, sdk = sensicam(**settings)
        sdk.light.show(Speckle())
        frames.append(snap(camera))
    whole, roi, crop = frames
    assert np.corrcoef(whole.ravel(), Speckle().reflectance(0, 0, whole.shape).ravel())[0, 1] > 0.95
    assert np.array_equal(roi, whole[:64, 32:64]) and np.array_equal(crop, roi)


@pytest.mark.parametrize(("settings", "factor"), [({"binning": (2, 2)}, 4), ({"extended_gain": True}, 2)])
def test_binning_and_gain_raise_the_signal(settings, factor):
    plain, raised = (snap(sensicam(**given)[0], 0.005).mean() - OFFSET_COUNTS for given in ({}, settings))
    assert raised / plain == pytest.approx(factor, rel=0.01)


@pytest.mark.parametrize(
    ("quirks", "settings", "message"),
    [
        ({"max_binning": (2, 2)}, {"binning": (4, 4)}, r"nearest it offers .* binning \[2, 2\]"),
        ({}, {"roi_blocks": (1, 9, 1, 2)}, r"nearest it offers is roi_blocks \[1, 3, 1, 2\]"),
        ({"takes_em_gain": False}, {"em_gain": 2}, "did not take EM gain"),
        ({}, {"crop_origin": (70, 0)}, "outside the camera's frame"),
    ],
)
def test_a_setting_that_the_camera_would_change_is_refused(quirks, settings, message, calls):
    with pytest.raises(InputError, match=message):
        sensicam(SdkQuirks(**quirks), **settings)
    assert calls[-1] == ("CLOSEBOARD",)


def test_high_aligned_counts_are_not_taken_for_bright_ones():
    with pytest.raises(DeviceError, match="high_aligned = true"):
        snap(sensicam(SdkQuirks(high_aligned=True))[0])


@pytest.mark.parametrize(
    ("fault", "error", "message"),
    [
        ("timeout", DeviceTimeout, "no frame within 4 s"),
        ("dropped_frame", DeviceError, "dropped"),
        ("stale_frame", DeviceError, "earlier frame again"),
    ],
)
def test_a_spoiled_frame_is_refused_and_the_next_is_good(fault, error, message):
    camera, sdk = sensicam()
    sdk.inject(fault, after_frames=1)
    snap(camera)
    with pytest.raises(error, match=message):
        snap(camera)
    assert sdk.light.truth_of(snap(camera)) is sdk.light.exposures[-1]


def test_a_lost_head_comes_back_when_the_board_is_opened_again():
    camera, sdk = sensicam()
    sdk.inject("head_lost")
    with pytest.raises(DeviceDisconnected, match="0x80002030: the camera head was lost"):
        snap(camera)
    camera.close()
    assert snap(Sensicam(sdk, sdk.light.clock)).any()


def test_a_camera_that_is_held_or_off_is_named_so():
    camera, sdk = sensicam()
    with pytest.raises(DeviceDisconnected, match="another program"):
        Sensicam(sdk, sdk.light.clock)
    camera.close()
    sdk.connected = False
    with pytest.raises(DeviceDisconnected, match="no camera is connected"):
        Sensicam(sdk, sdk.light.clock)


def test_saturated_frames_may_repeat():
    camera, sdk = sensicam()
    sdk.light.show(Target(1))
    assert np.array_equal(snap(camera, 100), snap(camera, 100))


def test_waiting_for_a_frame_that_never_comes_can_be_cancelled():
    camera, sdk = sensicam()
    clock = sdk.light.clock

    class CancelledAtOneSecond(threading.Event):
        def is_set(self):
            return clock.now_s() >= 1

    sdk.inject("timeout")
    camera.start_exposure(0.01)
    with pytest.raises(Cancelled):
        camera.read_frame(CancelledAtOneSecond())
    assert clock.now_s() <= 1.2


def test_a_failure_inside_the_simulator_is_no_success(caplog):
    camera, sdk = sensicam()
    sdk.sensor.expose = None
    with pytest.raises(DeviceError):
        snap(camera)
    assert "simulator failed" in caplog.text


@pytest.mark.parametrize(
    ("export", "code", "error", "message"),
    [  # PCO_err.h's codes, with the Sensicam's source (0x0A) and a common code's layer (3, the DLL).
        ("RUN_COC", 0xA00A3005, DeviceTimeout, "timed out"),
        ("SET_COC", 0xA00A3001, DeviceError, "a value was refused"),
        ("WAIT_FOR_IMAGE", 0xA00A2001, DeviceError, "a value was refused"),
        ("WAIT_FOR_IMAGE", 0xA00A3002, DeviceDisconnected, "the board is not open"),
        ("WAIT_FOR_IMAGE", 0x800A2031, DeviceDisconnected, "powered down"),
        ("READ_IMAGE_12BIT", 0xC00A3002, DeviceError, "dropped"),
        ("READ_IMAGE_12BIT", 0xC00A3001, DeviceError, "dropped"),  # A warning, and no pixels.
    ],
)
def test_codes_are_recognised_as_they_arrive(export, code, error, message):
    camera, sdk = sensicam()
    camera._sdk._functions[export] = lambda *_: ctypes.c_int(code).value
    with pytest.raises(error, match=message):
        snap(camera)
    assert sdk.light.clock.now_s() < 1


@pytest.mark.parametrize("layout", ["same", "spaced", "lines", "blanks"])
def test_the_exposure_is_read_from_a_table_in_any_layout(layout, calls):
    camera, _ = sensicam(SdkQuirks(table_layout=layout), fast=True, em_gain=2)
    assert camera.start_exposure(0.003).exposure_s == 0.003
    assert calls[-3][-1] == b"0,3000,-1,-1\r\nmg2"


@pytest.mark.parametrize("run_mode", [0, 4])
@pytest.mark.parametrize("read_gives", ["oldest", "newest"])
def test_no_run_mode_gives_a_frame_from_another_band(run_mode, read_gives):
    rig = bench(camera={"run_mode": run_mode, "readout_s": 0.001}, sensicam={"mode_0": read_gives})
    tunable, clock, frames = rig.devices.filter, rig.devices.clock, []
    tune = tunable.start_tuning

    def slowly(*arguments):
        tuning = tune(*arguments)
        clock.wait_until(clock.now_s() + 0.3)  # Time for a free run to expose many times more.
        return tuning

    tunable.start_tuning = slowly
    rig.devices.camera.start_exposure(0.01)  # Left running, as by a cancel.
    sweep([Step(nm, 0.01) for nm in (500, 900, 600, 800)], rig.devices, frames.append, overlap=True)
    truths = [rig.light.truth_of(frame.counts) for frame in frames]
    assert [(round(truth.wavelength_nm), truth.mixed) for truth in truths] == [
        (nm, False) for nm in (500, 900, 600, 800)
    ]
