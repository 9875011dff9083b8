"""Calibrations on disk hold their rig's fingerprint. These were computed by the first release."""

import pytest

from palmlab.rig.config import load_rig_file
from tests.rig.released import FINGERPRINTS, rig_files


def test_every_case_has_a_fingerprint(tmp_path):
    assert list(rig_files(tmp_path)) == list(FINGERPRINTS)


@pytest.mark.parametrize("name", FINGERPRINTS)
def test_a_released_rig_file_keeps_its_fingerprint(name, tmp_path):
    (path := tmp_path / "rig.toml").write_text(rig_files(tmp_path)[name], "utf-8")
    assert load_rig_file(path).fingerprint == FINGERPRINTS[name]


def test_another_run_mode_needs_another_calibration(tmp_path):
    found = set()
    for run_mode in (0, 4):
        text = rig_files(tmp_path)["kurios"].replace('"sensicam"', f'"sensicam"\nrun_mode = {run_mode}')
        (path := tmp_path / "rig.toml").write_text(text, "utf-8")
        found.add(load_rig_file(path).fingerprint)
    assert len(found) == 2
