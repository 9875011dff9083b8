from contextlib import ExitStack

import pytest

from palmlab.rig import doctor
from palmlab.rig.config import load_rig_file
from palmlab.rig.device_locks import hold_devices
from palmlab.rig.doctor import check_rig
from tests.rig.samples import REAL, SMALL, SUPPLY, VOLTAGES

NO_DLL = REAL.replace('"sensicam"', '"sensicam"\ndll = "absent/sen_cam.dll"')


def failures(checks):
    assert all(check.remedy for check in checks if not check.ok)
    return {check.name: f"{check.detail} {check.remedy}" for check in checks if not check.ok}


def test_a_sound_rig_passes_and_is_never_lit(write, tmp_path, monkeypatch):
    monkeypatch.setattr(doctor, "list_ports", lambda: {"COM3": "USB Serial Port"})
    checks = check_rig(write(SMALL + SUPPLY), tmp_path / "wire.txt")
    assert [check.name for check in checks if check.ok] == [
        "serial ports",
        "rig file",
        "lamp",
        "filter",
        "camera",
    ]
    assert checks[0].detail == "COM3 (USB Serial Port)"
    assert all("Simulated" in check.detail for check in checks[1:])
    transcript = (tmp_path / "wire.txt").read_text("utf-8")
    assert "ok camera" in transcript and "OUTP OFF" in transcript and "OUTP ON" not in transcript


def test_every_problem_is_reported_at_once(write, tmp_path):
    write(VOLTAGES, "tables/new.csv")
    lamp = SUPPLY + '[lamp.commands]\nsetup = ["VLOT 1"]'
    found = failures(check_rig(write(NO_DLL.replace('"COM3"', f"'{tmp_path / 'port'}'") + lamp)))
    assert list(found) == ["lamp", "filter", "camera"]
    assert "cannot be opened" in found["filter"] and "sen_cam.dll was not found" in found["camera"]


def test_a_mistake_in_one_table_does_not_hide_the_other_devices(write):
    checks = check_rig(write(NO_DLL))
    assert list(failures(checks)) == ["rig file", "camera"]
    assert "filter" not in [check.name for check in checks]


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        ("= nonsense", "rig file", "line 1"),
        (SMALL.replace("d30x0", "kurios"), "filter", "cannot reach 740"),
        (SMALL + 'camera_faults = [{ fault = "stale_frame", after_frames = 1 }]', "camera", "earlier frame"),
        (SMALL + "[simulator.filter_faults]\nunplug = 1", "filter", "disconnected"),
    ],
)
def test_one_fault(write, text, name, message):
    found = failures(check_rig(write(text)))
    assert list(found) == [name] and message in found[name]


@pytest.mark.parametrize(
    ("run_mode", "quirk", "ok", "message"),
    [
        (0, "", True, "both work; run_mode = 4 sweeps faster"),
        (0, 'mode_4 = "silent"', True, "0 works, and 4 does not"),
        (0, 'mode_0 = "refused"', False, "set run_mode = 4"),
        (4, 'mode_4 = "refused"', False, "set run_mode = 0"),
        (4, 'mode_4 = "free"', False, "goes on exposing"),
    ],
)
def test_it_finds_which_run_mode_works(write, run_mode, quirk, ok, message):
    text = SMALL.replace("simulated = true", f"simulated = true\nrun_mode = {run_mode}\ntimeout_s = 0.2")
    camera = check_rig(write(f"{text}[simulator.sensicam]\n{quirk}"))[-1]
    assert camera.ok == ok and message in str(camera)


def test_a_cause_and_its_remedy_stay_apart_whatever_they_contain(write):
    text = SMALL.replace("[filter]", "[filter]\nsetling_s = 1").replace("sensicam", "Dr. Who")
    first, second = (check for check in check_rig(write(text, "St. Mary.toml")) if not check.ok)
    assert first.detail.endswith("is not a setting.") and first.remedy == "Did you mean settling_s?"
    assert second.detail.endswith("'dr. who' is installed.") and second.remedy.startswith("Choose from")


def test_a_device_in_use_is_left_alone(write):
    rig_file = write(SMALL.replace("simulated = true", 'dll = "absent/sen_cam.dll"'))
    with ExitStack() as stack:
        hold_devices(load_rig_file(rig_file), stack)
        assert "is in use by palmlab" in failures(check_rig(rig_file))["camera"]
