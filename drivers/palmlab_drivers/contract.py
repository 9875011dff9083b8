"""What every camera and filter driver must do, as pytest classes to subclass. See docs/plugins.md."""

import threading

import numpy as np
import pytest

from palmlab.core.arrays import Counts
from palmlab.core.errors import Cancelled, DeviceError, InputError
from palmlab.devices import Camera, TunableFilter

_CANCELLED = threading.Event()
_CANCELLED.set()


def _snap(camera: Camera, exposure_s: float = 0.01) -> Counts:
    camera.start_exposure(exposure_s)
    return camera.read_frame()


class CameraContract:
    """Needs a fixture `camera`: newly opened, in steady light that 30 ms does not saturate."""

    def test_a_frame_is_as_the_camera_describes_it(self, camera: Camera) -> None:
        counts = _snap(camera)
        assert counts.shape == camera.shape and counts.dtype == np.uint16 and counts.flags.c_contiguous
        assert 0 < counts.max() <= camera.full_scale_counts and camera.identity
        assert all(isinstance(value, float) for value in camera.temperatures_c().values())

    def test_a_frame_belongs_to_its_caller(self, camera: Camera) -> None:
        first = _snap(camera, 0.005)
        copy = first.copy()
        _snap(camera, 0.02)
        assert np.array_equal(first, copy)

    def test_the_first_frame_after_a_change_has_the_new_exposure(self, camera: Camera) -> None:
        short, long, long_again = (_snap(camera, exposure_s).mean() for exposure_s in (0.005, 0.02, 0.02))
        assert long > 2 * short and long == pytest.approx(long_again, rel=0.1)

    def test_an_exposure_as_it_was_rounded_can_be_asked_for_again(self, camera: Camera) -> None:
        for exposure_s in (0.0123456789, 0.029):
            rounded_s = camera.start_exposure(exposure_s).exposure_s
            assert rounded_s == pytest.approx(exposure_s, abs=0.0005)
            camera.prepare(0.001)
            assert camera.start_exposure(rounded_s).exposure_s == rounded_s

    def test_a_cancelled_frame_is_never_delivered_later(self, camera: Camera) -> None:
        expected, exposure = _snap(camera, 0.005).mean(), camera.start_exposure(0.03)
        with pytest.raises(Cancelled):
            camera.wait_for_exposure(exposure, _CANCELLED)
        with pytest.raises(Cancelled):
            camera.read_frame(_CANCELLED)
        assert _snap(camera, 0.005).mean() == pytest.approx(expected, rel=0.1)

    def test_a_frame_is_read_once(self, camera: Camera) -> None:
        _snap(camera)
        with pytest.raises(DeviceError):
            camera.read_frame()

    def test_an_impossible_exposure_is_refused(self, camera: Camera) -> None:
        for exposure_s in (0, 2 * camera.exposure_range_s[1], float("nan")):
            with pytest.raises(InputError):
                camera.start_exposure(exposure_s)

    def test_close_can_be_repeated_and_ends_the_camera(self, camera: Camera) -> None:
        camera.close()
        camera.close()
        with pytest.raises(DeviceError):
            _snap(camera)


class FilterContract:
    """Needs two fixtures: `tunable`, newly opened, and `moves`, a list that gains each true wavelength."""

    def test_it_goes_where_it_confirms(self, tunable: TunableFilter, moves: list[float]) -> None:
        for wavelength_nm in (*tunable.range_nm, *tunable.range_nm[::-1]):
            assert tunable.start_tuning(wavelength_nm).wavelength_nm == moves[-1] == wavelength_nm
        assert tunable.identity and tunable.settling_s >= 0

    def test_a_band_out_of_range_moves_nothing(self, tunable: TunableFilter, moves: list[float]) -> None:
        low_nm, high_nm = tunable.range_nm
        for wavelength_nm in (low_nm - 0.5, high_nm + 0.5, float("nan")):
            with pytest.raises(InputError):
                tunable.check_range(iter([low_nm, wavelength_nm]))
            with pytest.raises(InputError):
                tunable.start_tuning(wavelength_nm)
        assert not moves

    def test_a_cancelled_tune_moves_nothing(self, tunable: TunableFilter, moves: list[float]) -> None:
        with pytest.raises(Cancelled):
            tunable.start_tuning(tunable.range_nm[1], _CANCELLED)
        assert not moves
        assert tunable.start_tuning(tunable.range_nm[1]).wavelength_nm == tunable.range_nm[1]

    def test_close_can_be_repeated_and_ends_the_filter(self, tunable: TunableFilter) -> None:
        tunable.close()
        tunable.close()
        with pytest.raises(DeviceError):
            tunable.start_tuning(tunable.range_nm[0])
