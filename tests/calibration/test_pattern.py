"""The sensor's pattern is taken out of every pixel, and the references' noise is not put in."""

from dataclasses import replace

import cv2
import h5py
import numpy as np
import pytest

from palmlab.core.cube import ArrayCube
from palmlab.core.errors import InputError
from palmlab.core.references import STACK_NAMES, References
from palmlab.storage.cube_file import CubeFile, write_cube
from palmlab.storage.spool import SpoolWriter, read_spool
from palmlab_calibration.bench import block_means
from palmlab_calibration.pattern import with_pattern
from palmlab_simulators.flaws import Flaws, Unevenness
from palmlab_simulators.passband import through_passband
from palmlab_simulators.scene import Target
from tests.calibration.rigs import CalibratedRig

BANDS_NM = (420, 480, 520, 560, 600, 650, 700, 850, 900, 960, 1100)
BLOCKS_ONLY = dict.fromkeys(STACK_NAMES)


@pytest.fixture(scope="module")
def rig():
    return CalibratedRig((250, 262), BANDS_NM, fixed_pattern=0.03)


def fixed_error(rig, references, frames=12):
    """Of a grey target, by band: what stays of a pixel's error once the frames' own noise is taken out."""
    cubes = [rig.capture(Target(0.5)) for _ in range(frames)]
    grey = np.array(
        [[references.correct(c.band(band), band) for band in range(len(BANDS_NM))] for c in cubes]
    )
    halves = (half.mean(axis=0) / 0.5 - 1 for half in (grey[::2], grey[1::2]))
    return np.sqrt(np.abs((next(halves) * next(halves)).mean(axis=(1, 2))))


def test_the_pattern_goes_and_weak_bands_gain_less_noise_than_from_their_own_pixels(rig):
    calibration = rig.calibration
    ours, own = fixed_error(rig, calibration.references), fixed_error(rig, calibration.full_references)
    assert fixed_error(rig, replace(calibration.references, **BLOCKS_ONLY), 2).min() > 0.02
    assert ours.max() < 0.005
    weakest = np.argmin(calibration.signal_to_noise)
    assert ours[weakest] < 0.75 * own[weakest]


def test_a_window_is_corrected_as_the_whole_frame_is(rig):
    cube = rig.capture(Target(0.5))
    for rows, columns in ((slice(0, 9), slice(3, 70)), (slice(101, 250), slice(255, 262))):
        inner = cube.corrected(5, rows, columns)[1:-1, 1:-1]  # A bad pixel on the edge has other neighbours.
        assert inner == pytest.approx(cube.corrected(5)[rows, columns][1:-1, 1:-1], rel=1e-4)


def test_a_spool_and_a_cube_carry_it_all(rig, tmp_path):
    cube = rig.capture(Target(0.5), [700, 960])
    write_cube(tmp_path / "cube.h5", cube)
    SpoolWriter(tmp_path / "spool", cube.info, cube.shape[1:], cube.references).close()
    with CubeFile(tmp_path / "cube.h5") as stored, read_spool(tmp_path / "spool") as spool:
        assert np.array_equal(stored.corrected(1), cube.corrected(1))
        for name in STACK_NAMES:
            assert np.array_equal(spool.references.stacks[name].images, cube.references.stacks[name].images)
    with h5py.File(tmp_path / "cube.h5", "r+") as file:
        file.attrs["gain_bin_px"] = 3
    with pytest.raises(InputError, match="do not fit"):
        CubeFile(tmp_path / "cube.h5")


def test_a_cube_with_nothing_new_keeps_the_first_format(tmp_path):
    write_cube(tmp_path / "cube.h5", ArrayCube(np.ones((1, 4, 4), np.uint16), [700]))
    with h5py.File(tmp_path / "cube.h5") as file:
        assert file.attrs["format_version"] == 1


@pytest.mark.parametrize("exposures_s", [(0.01, 0.1, 0.25), (0.25,)])
def test_a_pattern_in_the_dark_is_taken_out_too(exposures_s):
    random = np.random.default_rng(0)
    offset, current = random.normal(0, [[[3]], [[20]]], (2, 64, 64))
    true = np.array([100 + offset + current * exposure_s for exposure_s in exposures_s], np.float32)
    dark, no_bad = true + random.normal(0, 0.5, true.shape).astype(np.float32), np.empty((0, 2), np.int32)
    blocks = np.array([block_means(image) for image in dark])
    full = References(dark, true + 1000, 1, no_bad)
    found = with_pattern(References(blocks, blocks + 1000, 16, no_bad), full, exposures_s, [200] * len(true))
    assert found.correct(true[-1] + 50, len(true) - 1).std() < 0.001


def test_the_simulated_pattern_has_its_stated_size_and_fringes_move_with_the_wavelength():
    camera = Unevenness(Flaws(0.03, 0, 0.03), (300, 300), 0)
    assert camera.fixed.std() == pytest.approx(0.03, rel=0.05)
    assert 0.3 < cv2.blur(camera.fixed, (10, 10)).std() / 0.03 < 0.8
    assert camera.fringes(700) is None
    assert abs(np.corrcoef(camera.fringes(1000).ravel(), camera.fringes(1002).ravel())[0, 1]) < 0.5


@pytest.mark.parametrize(("centre_nm", "fwhm_nm"), [(550, 5), (1100, 20)])
def test_the_simulated_passband_widens_in_the_infrared(centre_nm, fwhm_nm):
    (variance,) = through_passband(lambda nm: (nm - centre_nm) ** 2, np.array([float(centre_nm)]))
    assert 2.355 * variance**0.5 == pytest.approx(fwhm_nm, rel=0.05)
