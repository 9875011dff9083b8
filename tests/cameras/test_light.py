import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from palmlab.acquisition.sweep import sweep
from palmlab.core.clock import FastClock
from palmlab.core.cube import ArrayCube
from palmlab.core.errors import InputError
from palmlab.rig.replay import open_replay_rig
from palmlab_simulators.replay import ReplaySensor
from palmlab_simulators.scene import Target
from palmlab_simulators.sensor import OFFSET_COUNTS
from tests.cameras.simulated import lit_path, sensicam, snap


def settled(camera, light, wavelength_nm, exposure_s=0.005):
    light.move_filter(wavelength_nm)
    light.clock.wait_until(light.clock.now_s() + light.settling_s)
    return snap(camera, exposure_s)


def test_a_frame_exposed_while_the_filter_moves_is_mixed():
    camera, sdk = sensicam()
    light = sdk.light
    bright, dim = (settled(camera, light, nm) for nm in (700, 420))
    light.move_filter(700)
    light.clock.wait_until(light.clock.now_s() + 0.0475)
    halfway = snap(camera, 0.005)
    assert halfway.mean() == pytest.approx((bright.mean() + dim.mean()) / 2, rel=0.005)
    assert [light.truth_of(frame).mixed for frame in (bright, dim, halfway)] == [False, False, True]


@given(st.lists(st.tuples(st.floats(0, 0.2), st.sampled_from([500, 600, 700])), max_size=80), st.floats(0, 2))
def test_the_shares_of_an_exposure_add_up(moves, start_s):
    light = lit_path()
    for wait_s, wavelength_nm in moves:
        light.clock.wait_until(light.clock.now_s() + wait_s)
        light.move_filter(wavelength_nm)
    shares = light.light_during(start_s, 0.03).shares.values()
    assert min(shares) > 0 and sum(shares) == pytest.approx(1)


def test_the_ends_are_dim_and_the_corners_too():
    camera, sdk = sensicam()
    blue, red, far = (settled(camera, sdk.light, nm) - OFFSET_COUNTS for nm in (420, 750, 1100))
    assert max(blue.mean(), far.mean()) < red.mean() / 20
    assert 0.6 < red[:8, :8].mean() / red[31:39, 34:42].mean() < 0.9


def test_noise_is_shot_noise_over_read_noise():
    camera, sdk = sensicam()
    variances = []
    for level in (0, 0.25, 1):
        sdk.light.show(Target(level))
        first, second = (settled(camera, sdk.light, 750).astype(float) for _ in range(2))
        variances.append((first - second).var() / 2)
    dark, quarter, full = variances
    assert 1 < dark < 5
    assert (full - dark) / (quarter - dark) == pytest.approx(4, rel=0.15)


def test_the_noise_of_one_frame_is_not_that_of_another_shifted():
    camera, sdk = sensicam(shape=(300, 300))
    sdk.light.show(Target(0))
    spectra = [np.fft.rfft2(frame - frame.mean()) for frame in (snap(camera, 0.001) for _ in range(6))]
    own = np.fft.irfft2(abs(spectra[0]) ** 2).max()
    assert max(abs(np.fft.irfft2(spectra[0] * other.conj())).max() for other in spectra[1:]) < 0.05 * own


def test_lamps_warm_up_after_being_off_and_drift():
    light = lit_path(warm_up_s=60, drift_per_min=-0.001)
    assert light.light_during(0, 0.001).lamp_level == pytest.approx(1)
    light.switch_lamp(False)
    light.clock.wait_until(1)
    light.switch_lamp(True)
    levels = [light.light_during(time_s, 0.001).lamp_level for time_s in (0.5, 1, 601)]
    assert levels == pytest.approx([0, 0.9, 0.99], abs=1e-3)


@settings(max_examples=25)
@given(st.integers(1, 70), st.integers(1, 70), st.permutations([380.5, 700, 960, 2500]), st.booleans())
def test_replay_gives_the_counts_exactly(rows, columns, wavelengths_nm, overlap):
    values = np.random.default_rng(rows).integers(0, 65536, (4, rows, columns), np.uint16)
    values[1], values[2, 0, 0] = values[0], 65535
    rig, plan = open_replay_rig(ArrayCube(values, wavelengths_nm), FastClock())
    frames = []
    with rig:
        sweep(plan[::-1], rig.devices, frames.append, overlap=overlap)
    assert np.array_equal([frame.counts for frame in frames], values[::-1])


@pytest.mark.parametrize(
    ("value", "wavelengths_nm"),
    [(0.5, [1, 2]), (-1, [1, 2]), (70000, [1, 2]), (np.nan, [1, 2]), (1, [1, 1]), (1, [1, np.nan])],
)
def test_a_cube_that_no_camera_could_give_is_not_replayed(value, wavelengths_nm):
    with pytest.raises(InputError, match="cannot be replayed"):
        ReplaySensor(ArrayCube(np.full((2, 4, 4), value), wavelengths_nm))
