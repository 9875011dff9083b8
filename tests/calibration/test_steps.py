import threading
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from palmlab.acquisition.sweep import limit_s
from palmlab.core.errors import CalibrationError, Cancelled, InputError
from palmlab.core.monitor import Monitor
from palmlab.core.plan import PAPER_BANDS_NM, PAPER_FRAME_SHAPE
from palmlab_calibration.steps import measure_dark, measure_white
from palmlab_simulators.hand.scene import HandScene, Spoil
from palmlab_simulators.scene import Target
from tests.calibration.calibrating import BANDS_NM, calibrate, capture, finish
from tests.cameras.simulated import bench


def assert_flat_and_true(rig, calibration, references):
    frames = capture(rig, calibration, Target(0.4))
    for band, counts in enumerate(frames):
        assert calibration.signal_to_noise[band] >= 30
        rows, columns = (side // 32 for side in counts.shape)
        grey = references.correct(counts, band)[: rows * 32, : columns * 32]
        blocks = grey.reshape(rows, 32, columns, 32).mean(axis=(1, 3))
        assert np.ptp(blocks) <= 0.01 * blocks.mean()
        assert blocks == pytest.approx(0.4, rel=0.02)


@pytest.mark.parametrize(
    ("shape", "bands_nm", "white_reflectance"),
    [(PAPER_FRAME_SHAPE, BANDS_NM, 0.99), ((250, 252), PAPER_BANDS_NM, 0.99), ((250, 252), BANDS_NM, 0.5)],
)
def test_a_corrected_grey_target_is_flat_to_1_and_true_to_2_per_cent(shape, bands_nm, white_reflectance):
    rig = bench(sensor_shape=shape)
    rig.light.show(Target(white_reflectance))
    calibration = calibrate(rig, bands_nm, white_reflectance=white_reflectance, frames=4)
    assert (calibration.settling_s, calibration.overlap) == (0.1, True)
    assert calibration.references.bin_px == 16
    for references in (calibration.references, calibration.full_references):
        assert_flat_and_true(rig, calibration, references)
    faulty = np.vstack([rig.sdk.sensor.hot_pixels, rig.sdk.sensor.dead_pixels])
    assert sorted(calibration.references.bad_pixels.tolist()) == sorted(faulty.tolist())


@pytest.mark.parametrize("white_reflectance", [0.25, 0.99])
def test_neither_skin_nor_the_target_saturates_and_little_range_is_wasted(white_reflectance):
    rig = bench()
    rig.light.show(Target(white_reflectance))
    calibration = calibrate(rig, white_reflectance=white_reflectance)
    for level in (0.75, white_reflectance):
        peaks = [np.percentile(counts, 99.9) for counts in capture(rig, calibration, Target(level))]
        assert max(peaks) < 4000
        assert min(peaks[1:-1]) > 2500 * level


def test_signal_to_noise_is_that_of_repeated_frames():
    rig = bench()
    calibration = calibrate(rig)
    stack = np.array([capture(rig, calibration, Target(0.99)) for _ in range(20)], float)
    seen = np.median((stack.mean(axis=0) - 64) / stack.std(axis=0, ddof=1), axis=(1, 2))
    assert calibration.signal_to_noise == pytest.approx(seen, rel=0.08)


@pytest.mark.parametrize("late_start_s", [0.001, 0.005, 0.05, 0.5])
def test_a_camera_that_starts_late_turns_overlap_off(late_start_s):
    rig = bench(late_start_s=late_start_s)
    calibration = calibrate(rig)
    assert (calibration.overlap, calibration.settling_s) == (False, 0.1)
    assert not any(rig.light.truth_of(counts).mixed for counts in capture(rig, calibration, Target(0.5)))


@settings(max_examples=15)
@given(st.floats(0.104, 2.5), st.integers(0, 99))
def test_a_slow_filter_has_its_true_settling_time_found(true_s, seed):
    rig = bench(settling_s=true_s, seed=seed)
    calibration = calibrate(rig, [700, 960])
    assert true_s <= calibration.settling_s <= 1.05 * true_s + 0.008
    assert calibration.overlap
    assert not any(rig.light.truth_of(counts).mixed for counts in capture(rig, calibration, Target(0.5)))


@settings(max_examples=15)
@given(st.sampled_from([0.02, 0.1]), st.integers(0, 999), st.sampled_from([(32, 40), (70, 76)]))
def test_noise_neither_lengthens_settling_nor_turns_overlap_off(true_s, seed, shape):
    calibration = calibrate(bench(settling_s=true_s, seed=seed, sensor_shape=shape), [700])
    assert (calibration.settling_s, calibration.overlap) == (0.1, True)


@pytest.mark.parametrize(("driver", "bands_nm"), [("varispec", [700]), ("kurios", [700]), ("d30x0", [420])])
def test_any_filter_and_a_single_band_can_be_calibrated(driver, bands_nm):
    calibration = calibrate(bench(tunable={"driver": driver}), bands_nm)
    assert (calibration.settling_s, calibration.overlap) == (0.1, True)


class Flickering:
    """A white target under lamps whose light strays by 0.3 % from frame to frame."""

    def __init__(self, seed):
        self._random = np.random.default_rng(seed)

    def reflectance(self, *view):
        return Target(0.99 + self._random.normal(0, 0.003)).reflectance(*view)


@pytest.mark.parametrize(("true_s", "late_start_s"), [(0.1, 0), (0.25, 0), (0.1, 0.005)])
def test_flicker_does_not_mislead_the_timing_tests(true_s, late_start_s):
    rig = bench(settling_s=true_s, late_start_s=late_start_s)
    rig.light.show(Flickering(0))
    white = measure_white(rig.devices, [700])
    assert true_s <= white.settling_s <= 1.06 * true_s
    assert white.overlap == (not late_start_s)


def test_cold_lamps_are_waited_for():
    rig = bench(sensor_shape=(128, 128), lamp_warm_up_s=90)
    rig.light.switch_lamp(False)
    rig.light.switch_lamp(True)
    calibration = calibrate(rig)
    rig.devices.clock.wait_until(3600)
    assert (calibration.settling_s, calibration.overlap) == (0.1, True)
    assert_flat_and_true(rig, calibration, calibration.references)


@pytest.mark.parametrize(
    ("simulator", "message"),
    [
        ({"lamp_drift_per_min": -0.01}, "still drifts by -1"),
        ({"settling_s": 3.5}, "has not settled"),
        ({"sensicam": {"lagging_exposure": True}}, "discard_frames = 1"),
    ],
)
def test_a_rig_that_cannot_be_trusted_is_refused(simulator, message):
    with pytest.raises(CalibrationError, match=message):
        calibrate(bench(**simulator))


def test_a_discarded_frame_cures_a_lagging_exposure():
    rig = bench(camera={"discard_frames": 1}, sensor_shape=(128, 128), sensicam={"lagging_exposure": True})
    calibration = calibrate(rig)
    assert_flat_and_true(rig, calibration, calibration.references)


@pytest.mark.parametrize(
    ("scene", "message"),
    [
        (Target(0), "No white target"),
        (HandScene("a", "left", 1, 0), "No white target"),
        (HandScene("a", "left", 1, 0, spoil=Spoil(absent=True)), "No white target"),
        (Target(100), "too bright"),
    ],
)
def test_anything_but_a_white_target_is_refused(scene, message):
    rig = bench()
    rig.light.show(scene)
    with pytest.raises(CalibrationError, match=message):
        measure_white(rig.devices, BANDS_NM)


def test_a_filter_that_does_nothing_is_refused():
    rig = bench()
    rig.light.settling_s = 1e9
    with pytest.raises(CalibrationError, match="does not change with the wavelength"):
        measure_white(rig.devices, BANDS_NM)


def during(stage, action):
    return Monitor(lambda name, done, _: action() if stage in name and done == 2 else None)


def test_a_target_taken_away_too_early_is_noticed():
    rig = bench()
    with pytest.raises(CalibrationError, match="light changed"):
        measure_white(
            rig.devices, BANDS_NM, monitor=during("white reference", lambda: rig.light.show(Target(0.9)))
        )


@pytest.mark.parametrize("level", [0.99, 0.02])
def test_light_in_the_dark_step_is_refused_and_the_step_can_be_repeated(level):
    rig = bench()
    white = measure_white(rig.devices, BANDS_NM)
    facts = {"fingerprint": "", "identities": {}, "simulated": True}
    rig.light.show(Target(level))
    with pytest.raises(CalibrationError, match="Light is getting in"):
        measure_dark(rig.devices, white, **facts)
    rig.light.show(Target(0))
    with pytest.raises(CalibrationError, match="Light is getting in"):
        measure_dark(
            rig.devices, white, **facts, monitor=during("dark", lambda: rig.light.show(Target(level)))
        )
    assert finish(rig, white).wavelengths_nm == BANDS_NM


def test_the_dark_step_needs_the_same_rig_soon_after():
    rig = bench()
    white = measure_white(rig.devices, [700], fingerprint="abc")
    with pytest.raises(CalibrationError, match="have changed"):
        finish(bench(camera={"crop": (64, 64)}), white)
    with pytest.raises(CalibrationError, match="have changed"):
        finish(rig, replace(white, fingerprint="other"))
    with pytest.raises(CalibrationError, match="h old"):
        finish(rig, replace(white, created_utc="2020-01-01T00:00:00+00:00"))


@pytest.mark.parametrize("bands_nm", [[], [300]])
def test_a_bad_request_is_refused_before_any_frame(bands_nm):
    rig = bench()
    with pytest.raises(InputError):
        measure_white(rig.devices, bands_nm)
    assert not rig.light.exposures


def test_calibration_can_be_cancelled():
    cancel = threading.Event()
    with pytest.raises(Cancelled):
        measure_white(bench().devices, BANDS_NM, monitor=replace(during("warm", cancel.set), cancel=cancel))


def test_only_the_step_that_is_slow_is_lengthened():
    rig = bench(sensor_shape=(200, 200), slow_steps=[{"at_nm": 905, "settling_s": 0.4}])
    calibration = calibrate(rig, range(870, 941, 10), frames=2)
    first, *steps = calibration.plan()
    assert [step.wavelength_nm for step in steps if step.settling_s > 0.1] == [910]
    assert 0.4 <= steps[3].settling_s <= calibration.settling_s <= 0.45
    assert not any(rig.light.truth_of(counts).mixed for counts in capture(rig, calibration, Target(0.5)))
    assert limit_s(calibration.plan(), rig.devices, calibration.settling_s) < 0.6 * 8 * calibration.settling_s
    # Moves that were not proved get the longest wait.
    assert [step.settling_s for step in (first, *calibration.plan([880, 920, 930]))] == [
        None,
        None,
        None,
        0.1,
    ]


def test_a_slow_step_that_the_jumps_do_not_cross_is_found():
    rig = bench(sensor_shape=(200, 200), slow_steps=[{"at_nm": 425, "settling_s": 0.3}])
    calibration = calibrate(rig, [420, 430, 440], frames=2)
    assert [step.settling_s >= 0.3 for step in calibration.plan()[1:]] == [True, False]
    rig = bench(slow_steps=[{"at_nm": 425, "settling_s": 20}])
    with pytest.raises(CalibrationError, match="has not settled"):
        calibrate(rig, [420, 430, 440], frames=2)
