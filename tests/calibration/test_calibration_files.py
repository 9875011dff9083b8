from dataclasses import fields, replace
from datetime import UTC, datetime, timedelta

import h5py
import numpy as np
import pytest

from palmlab.core.errors import CalibrationError, InputError, StorageError
from palmlab.core.low_rank import LowRankStack
from palmlab.core.plan import Step
from palmlab.core.references import References
from palmlab.reports.calibration_plots import plot_signal_to_noise
from palmlab_calibration.files import (
    load_calibration,
    load_full_references,
    load_white,
    save_calibration,
    save_white,
)
from palmlab_calibration.steps import measure_white
from tests.calibration.calibrating import BANDS_NM, IDENTITIES, calibrate
from tests.cameras.simulated import bench


@pytest.fixture(scope="module")
def calibration():
    return calibrate(bench())


@pytest.fixture
def path(tmp_path, calibration):
    save_calibration(tmp_path / "calibration.h5", calibration)
    return tmp_path / "calibration.h5"


def assert_same(found, expected):
    for name, value in ((field.name, getattr(expected, field.name)) for field in fields(expected)):
        if isinstance(value, References | LowRankStack):
            assert_same(getattr(found, name), value)
        elif isinstance(value, np.ndarray):
            assert np.array_equal(getattr(found, name), value)
        else:
            assert getattr(found, name) == value


def test_a_white_step_comes_back_as_it_was(tmp_path):
    white = measure_white(bench().devices, BANDS_NM)
    save_white(tmp_path / "white.h5", white)
    assert_same(load_white(tmp_path / "white.h5"), white)


def test_a_calibration_comes_back_as_it_was(path, calibration):
    assert_same(load_calibration(path), replace(calibration, full_references=None))
    assert_same(load_full_references(path), calibration.full_references)


def test_saving_a_loaded_calibration_cannot_lose_its_full_references(path):
    with pytest.raises(CalibrationError):
        save_calibration(path, load_calibration(path))
    assert load_full_references(path).bin_px == 1


def test_a_flipped_bit_is_refused_or_harmless(path, calibration):
    whole, refused = path.read_bytes(), 0
    for at in np.random.default_rng(0).integers(0, len(whole), 100):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :])
        try:
            loaded, full = load_calibration(path), load_full_references(path)
        except InputError:
            refused += 1
        else:
            assert_same(loaded, replace(calibration, full_references=None))
            assert_same(full, calibration.full_references)
    assert refused > 50


def test_other_files_are_refused(path):
    with pytest.raises(InputError, match="not a palmlab white reference"):
        load_white(path)
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = 3
    with pytest.raises(InputError, match="newer palmlab"):
        load_calibration(path)
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(InputError, match="damaged"):
        load_calibration(path)
    path.unlink()
    with pytest.raises(StorageError, match="does not exist"):
        load_calibration(path)


def test_a_plan_and_its_references_follow_the_bands_asked_for(calibration):
    plan = calibration.plan([960, 700])
    assert plan == (Step(960, calibration.exposures_s[3]), Step(700, calibration.exposures_s[2]))
    assert np.array_equal(calibration.references_for(plan).white, calibration.references.white[[3, 2]])
    with pytest.raises(CalibrationError, match="705 nm is not calibrated; the nearest band is 700"):
        calibration.plan([705])
    with pytest.raises(CalibrationError, match="calibrated exposure"):
        calibration.references_for((Step(700, 1.0),))


@pytest.mark.parametrize(
    ("age_h", "fingerprint", "identities", "message"),
    [
        (9, "abc", IDENTITIES, "9.0 h old"),
        (-3, "abc", IDENTITIES, "in the future"),
        (1, "abd", IDENTITIES, "settings have changed"),
        (1, "abc", {**IDENTITIES, "filter": "F 9"}, "filter was F 1 and is now F 9"),
        (1, "abc", {**IDENTITIES, "lamp": "L"}, "lamp was absent"),
    ],
)
def test_a_stale_calibration_is_refused(calibration, age_h, fingerprint, identities, message):
    calibration.require_fresh("abc", IDENTITIES, 8)
    aged = replace(calibration, created_utc=(datetime.now(UTC) - timedelta(hours=age_h)).isoformat())
    with pytest.raises(CalibrationError, match=message):
        aged.require_fresh(fingerprint, identities, 8)


@pytest.mark.parametrize("simulated", [True, False])
def test_the_plot_is_marked_when_the_rig_is_simulated(calibration, tmp_path, simulated):
    plot_signal_to_noise(replace(calibration, simulated=simulated), tmp_path / "plot.svg")
    assert ("SIMULATED" in (tmp_path / "plot.svg").read_text(encoding="utf-8")) == simulated
