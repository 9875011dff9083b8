import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from palmlab.acquisition.sweep import limit_s, sweep
from palmlab.core.clock import FastClock
from palmlab.core.errors import Cancelled, DeviceDisconnected, DeviceError, InputError, StorageError
from palmlab.core.plan import PAPER_BANDS_NM, Step
from palmlab_simulators.sensicam_sdk import SDK_FAULTS
from tests.cameras.simulated import bench

PLAN = (Step(700, 0.005), Step(420, 0.04), Step(960, 0.02), Step(800, 0.005))
plans = st.lists(
    st.builds(Step, st.sampled_from(PAPER_BANDS_NM), st.sampled_from([0.001, 0.004, 0.009])),
    min_size=1,
    max_size=6,
).map(tuple)


def assert_true_start_of(plan, frames, light):
    for step, frame in zip(plan[: len(frames)], frames, strict=True):
        truth = light.truth_of(frame.counts)
        assert (frame.wavelength_nm, frame.exposure_s) == (step.wavelength_nm, step.exposure_s)
        assert (truth.wavelength_nm, truth.exposure_s) == pytest.approx((step.wavelength_nm, step.exposure_s))
        assert not truth.mixed


@pytest.mark.parametrize(("settling_s", "between_s"), [(0.1, 0.1), (0.05, 0.075)])
def test_the_limit_is_as_defined(settling_s, between_s):
    expected_s = settling_s + 0.07 + 3 * between_s + 0.075
    assert limit_s(PLAN, bench().devices, settling_s) == pytest.approx(expected_s)


@settings(max_examples=40)
@given(plans, st.sampled_from([0.02, 0.1, 0.3]), st.booleans())
def test_every_frame_is_true_and_overlap_reaches_the_limit(plan, settling_s, overlap):
    rig, frames = bench(tunable={"settling_s": settling_s}), []
    timing = sweep(plan, rig.devices, frames.append, overlap=overlap)
    assert len(frames) == len(plan)
    assert_true_start_of(plan, frames, rig.light)
    serial_s = sum(settling_s + step.exposure_s + 0.075 for step in plan)
    assert timing.sweep_s == pytest.approx(timing.limit_s if overlap else serial_s)
    assert frames[0].time_s == pytest.approx(settling_s)
    assert "camera_ccd" in frames[-1].temperatures_c


def test_discarded_frames_hide_a_lagging_exposure_and_count_in_the_limit():
    rig, frames = bench(camera={"discard_frames": 1}, sensicam={"lagging_exposure": True}), []
    timing = sweep(PLAN, rig.devices, frames.append, overlap=True)
    assert_true_start_of(PLAN, frames, rig.light)
    assert timing.sweep_s == pytest.approx(timing.limit_s, rel=0.06)


@pytest.mark.parametrize("overlap", [False, True])
def test_a_late_camera_spoils_overlapped_frames_only(overlap):
    rig = bench(late_start_s=0.01)
    sweep(PLAN, rig.devices, lambda _: None, overlap=overlap)
    assert any(truth.mixed for truth in rig.light.exposures) == overlap


@pytest.mark.parametrize("plan", [(), (*PLAN, Step(1200, 0.01)), (*PLAN, Step(700, 0))])
def test_an_impossible_plan_is_refused_before_anything_moves(plan):
    rig = bench()
    before_nm = rig.light.wavelength_nm
    with pytest.raises(InputError):
        sweep(plan, rig.devices, pytest.fail)
    assert rig.light.wavelength_nm == before_nm and not rig.light.exposures


@pytest.mark.parametrize("overlap", [False, True])
def test_the_frame_before_a_failed_tune_is_delivered(overlap, monkeypatch):
    rig, frames = bench(), []
    start_tuning = rig.devices.filter.start_tuning

    def unplugged_at_960(wavelength_nm, cancel):
        if wavelength_nm == 960:
            rig.rig.simulators.filter_cable.unplug()
        return start_tuning(wavelength_nm, cancel)

    monkeypatch.setattr(rig.devices.filter, "start_tuning", unplugged_at_960)
    with pytest.raises(DeviceDisconnected):
        sweep(PLAN, rig.devices, frames.append, overlap=overlap)
    assert len(frames) == 2
    assert_true_start_of(PLAN, frames, rig.light)


@pytest.mark.parametrize("fault", SDK_FAULTS)
@pytest.mark.parametrize("good_frames", [0, 2])
@pytest.mark.parametrize("overlap", [False, True])
def test_a_camera_fault_stops_the_sweep_and_the_next_works(fault, good_frames, overlap):
    rig, frames, again = bench(), [], []
    sweep(PLAN, rig.devices, lambda _: None)
    rig.sdk.inject(fault, good_frames)
    with pytest.raises(DeviceError) as raised:
        sweep(PLAN, rig.devices, frames.append, overlap=overlap)
    assert len(frames) == good_frames
    if raised.type is DeviceDisconnected:
        rig.rig.reconnect()
    sweep(PLAN, rig.rig.devices, again.append, overlap=overlap)
    for taken in (frames, again):
        assert_true_start_of(PLAN, taken, rig.light)


def test_a_slow_consumer_does_not_hold_up_the_devices(monkeypatch):
    rig, frames, all_read = bench(), [], threading.Event()
    read_frame = rig.devices.camera.read_frame

    def read_and_tell(cancel):
        counts = read_frame(cancel)
        if len(rig.light.exposures) == len(PLAN):
            all_read.set()
        return counts

    def store_after_the_sweep(frame):
        assert all_read.wait(30)
        frames.append(frame)

    monkeypatch.setattr(rig.devices.camera, "read_frame", read_and_tell)
    sweep(PLAN, rig.devices, store_after_the_sweep)
    assert len(frames) == len(PLAN)


@pytest.mark.parametrize("failing_frame", [1, 499])
def test_a_consumers_error_stops_the_sweep_and_leaves_no_gap(failing_frame):
    rig, offered = bench(), []

    def store(frame):
        offered.append(frame)
        if len(offered) > failing_frame:
            raise StorageError("The disk is full.")

    with pytest.raises(StorageError):
        sweep(PLAN * 125, rig.devices, store)
    assert len(offered) == failing_frame + 1
    assert len(rig.light.exposures) <= failing_frame + 135


def test_a_thermometer_that_fails_costs_no_frame(monkeypatch):
    rig, frames = bench(), []

    def fail(*_):
        raise DeviceError("No sensor.")

    monkeypatch.setattr(rig.devices.filter, "temperatures_c", fail)
    sweep(PLAN, rig.devices, frames.append)
    assert len(frames) == len(PLAN)


@settings(max_examples=40)
@given(st.floats(0, 0.4), st.booleans(), st.sampled_from([None, "timeout"]))
def test_cancel_takes_effect_within_200_ms_and_the_next_sweep_works(after_s, overlap, fault):
    class CancellingClock(FastClock):
        cancel_at_s = float("inf")

        def wait_until(self, time_s, cancel=None):
            if time_s >= self.cancel_at_s:
                super().wait_until(self.cancel_at_s)
                pressed.set()
            super().wait_until(time_s, cancel)

    pressed, clock, frames = threading.Event(), CancellingClock(), []
    rig = bench(clock)
    if fault:
        rig.sdk.inject(fault, 1)
    clock.cancel_at_s = clock.now_s() + after_s
    with pytest.raises(Cancelled):
        sweep(PLAN, rig.devices, frames.append, overlap=overlap, cancel=pressed)
    assert clock.now_s() - clock.cancel_at_s <= 0.2
    assert_true_start_of(PLAN, frames, rig.light)
    rig.sdk.clear_faults()
    frames.clear()
    sweep(PLAN, rig.devices, frames.append, overlap=overlap)
    assert_true_start_of(PLAN, frames, rig.light)
