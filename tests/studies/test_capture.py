import errno
import os
import shutil
from collections import namedtuple

import h5py
import numpy as np
import psutil
import pytest

from palmlab.api import Study
from palmlab.core.errors import BusyError, Cancelled, DeviceError, StorageError
from palmlab.core.monitor import BandTaken, Monitor
from palmlab.station import keeper
from palmlab.station.station import Station
from palmlab.storage.cube_file import CubeFile
from palmlab.study.folder import StudyFolder
from palmlab.study.volunteers import enrol
from palmlab_simulators.hand.scene import Spoil
from tests.support import BANDS_NM, ok, palmlab, refused, take

FIRST, SECOND = "Va-7731", "Vb-5519"


def at_frame(number, action):
    """A monitor that acts when that frame has been stored."""
    monitor = Monitor(on_event=lambda at: isinstance(at, BandTaken) and at.done == number and action(monitor))
    return monitor


def test_capture_stores_cubes_that_plain_h5py_reads(study):
    result = ok(
        "capture",
        study.folder,
        "va-7731 ",
        "--hand",
        "L",
        "--session",
        2,
        "--count",
        2,
        "--bands",
        "960,700",
    )
    assert [(c["subject"], c["sample"], c["verdict"]) for c in result["cubes"]] == [
        (FIRST, 1, "pass"),
        (FIRST, 2, "pass"),
    ]
    assert result["simulated"]
    for cube in result["cubes"]:
        assert cube["sweep_s"] >= cube["limit_s"] > 0.02
        with h5py.File(cube["path"]) as file:
            assert (file["cube"].shape, file["cube"].dtype) == ((2, 400, 400), np.uint16)
            assert list(file["wavelength_nm"]) == [700, 960]
            assert file["exposure_s"].shape == (2,)
            assert file.attrs["simulated"]
    assert not study.spools()
    assert ok("check", study.folder)["checked"] == 10


def test_each_fault_gets_its_verdict_and_stays_out_of_analysis(station):
    study = station.study
    enrol(study, "Vc", "v1")
    faults = {
        "moved": take(station, FIRST, "left", 1, spoil=Spoil(move_px=25, move_at_s=0.06)),
        "looks like a right hand": take(station, FIRST, "left", 1, shown=(FIRST, "right")),
        f'first visit. This palm is already enrolled as "{SECOND}"': take(
            station, FIRST, "left", 2, shown=(SECOND, "left")
        ),
        "does not match this volunteer's earlier samples": take(
            station, FIRST, "left", 1, shown=("other", "left")
        ),
        f'already enrolled as "{FIRST}"': take(station, "Vc", "left", 1, shown=(FIRST, "left")),
        "No hand": take(station, FIRST, "left", 1, spoil=Spoil(absent=True)),
    }
    for reason, record in faults.items():
        assert reason in record.reason
        assert (record.verdict, record.complete, record.usable) == ("retake", True, False)
        assert study.cube_path(record.cube_id).exists()
    good = take(station, FIRST, "left", 1)
    assert (good.usable, good.sample) == (True, 7)
    assert take(station, FIRST, "left", 2).usable


def test_no_consent_no_capture(study):
    assert "not enrolled" in refused("capture", study.folder, "Vz", "--hand", "left", "--session", 1)
    assert len(study.registry.cubes()) == 8


def test_a_cancelled_or_failed_sweep_is_kept_and_the_next_one_works(study):
    cable = lambda: station.rig.simulators.filter_cable  # noqa: E731
    with Station(study) as station:
        with pytest.raises(Cancelled, match="kept, marked incomplete"):
            take(station, FIRST, "left", 2, at_frame(2, lambda monitor: monitor.cancel.set()))
        with pytest.raises(DeviceError):
            take(station, FIRST, "left", 2, at_frame(1, lambda _: cable().unplug()))
        with pytest.raises(DeviceError, match="could not be opened"):
            take(station, FIRST, "left", 2, Monitor())
        cable().replug()
        assert take(station, FIRST, "left", 2).usable
    cancelled, failed, whole = study.registry.cubes()[-3:]
    assert [record.sample for record in (cancelled, failed, whole)] == [1, 2, 3]
    for record, ending in [(cancelled, "cancelled"), (failed, "failed")]:
        with CubeFile(study.cube_path(record.cube_id)) as cube:
            assert (cube.info.ending, record.complete, record.usable) == (ending, False, False)
            assert 1 <= cube.shape[0] < len(BANDS_NM)
            assert tuple(cube.wavelengths_nm) == BANDS_NM[: cube.shape[0]]
    assert ok("identify", study.folder, study.cube_path(cancelled.cube_id))["decision"] == "unusable"
    assert ok("check", study.folder)["ok"]


def test_a_disk_that_fills_keeps_the_spool(station, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(StorageError, match=r"disk is full.*2 frames taken are kept"):
        take(station, FIRST, "left", 2, at_frame(2, lambda _: monkeypatch.setattr(os, "fsync", full)))
    monkeypatch.undo()
    assert len(station.study.spools()) == 1
    station.close()
    recovered = ok("list", station.study.folder)["cubes"][-1]
    assert (recovered["complete"], recovered["bands"] >= 2) == (False, True)


def test_a_full_disk_refuses_before_the_sweep(station, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(1000))
    with pytest.raises(StorageError, match="too full"):
        take(station, FIRST, "left", 2)
    assert not station.study.spools()


def test_a_capture_survives_the_analyst_dying_and_a_broken_display(processes, station, monkeypatch):
    monkeypatch.setattr(keeper, "_QUICKLY_WRITTEN_BYTES", 0)  # As a full cube is, it is written apart.

    def kill_analyst(_):
        killed.append(psutil.Process(station.keeper.analyst().run(os.getpid)))
        assert killed[0].pid != os.getpid()
        killed[0].kill()
        raise RuntimeError("the display broke")

    killed = []
    assert take(station, FIRST, "left", 2, at_frame(1, kill_analyst)).usable
    assert not killed[0].is_running()


def test_a_second_palmlab_is_told_who_holds_the_study_and_may_still_read(station):
    with pytest.raises(BusyError, match=f"process {os.getpid()}"):
        enrol(StudyFolder.open(station.study.folder), "Vc", "v1")
    assert len(ok("list", station.study.folder)["cubes"]) == 8


def test_a_stale_or_missing_calibration_is_refused(study):
    arguments = ("capture", study.folder, FIRST, "--hand", "left", "--session", 2)
    assert "710 nm is not calibrated" in refused(*arguments, "--bands", "710")
    assert "cannot reach 1300 nm" in refused(*arguments, "--bands", "1300")
    study.rig_file.write_text(study.rig_file.read_text().replace("0.005", "0.006"))
    assert "stale" in refused(*arguments)
    shutil.rmtree(study.calibrations_folder)
    assert "is missing" in refused(*arguments)
    assert "does without it" in refused("rebuild", study.folder)
    assert "no calibration" in refused(*arguments)
    assert len(study.registry.cubes()) == 8

    (cube,) = ok(*arguments, "--uncalibrated")["cubes"]
    assert not study.record(cube["path"]).usable
    assert ok("identify", study.folder, cube["path"])["decision"] == "unusable"


def test_calibration_in_two_commands_and_cubes_name_theirs(study):
    assert "white reference comes first" in refused("calibrate", study.folder, "--step", "dark")
    assert ok("calibrate", study.folder, "--step", "white")["next_step"] == "dark"
    result = ok("calibrate", study.folder, "--step", "dark")
    assert result["calibration"].startswith("00002-")
    assert result["overlap"]
    assert os.stat(result["plot"]).st_size > 1000  # noqa: PTH116
    with Station(study, real_time=False) as station:
        record = take(station, FIRST, "left", 2)
    with CubeFile(study.cube_path(record.cube_id)) as cube:
        assert cube.info.calibration_id == result["calibration"]


def test_the_verdict_judges_somebody_else_shown_from_a_command_or_from_python(study):
    (cube,) = ok("capture", study.folder, FIRST, "--hand", "left", "--session", 2, "--as", SECOND)["cubes"]
    (record,) = Study(study.folder).capture(FIRST, "left", 2, shown_as=SECOND)
    assert SECOND in cube["reason"] and SECOND in record.reason
    assert cube["verdict"] == record.verdict == "retake"


def test_replay_gives_the_counts_back_with_no_rig_and_stays_out_of_analysis(study):
    source = study.cube_path(study.registry.cubes()[0].cube_id)
    study.rig_file.unlink()
    shutil.rmtree(study.calibrations_folder)
    (copy,) = ok("capture", study.folder, FIRST, "--hand", "left", "--session", 1, "--replay", source)[
        "cubes"
    ]
    with (
        CubeFile(source) as original,
        CubeFile(study.cube_path(study.record(copy["path"]).cube_id)) as replayed,
    ):
        np.testing.assert_array_equal(replayed.array(), original.array())
        np.testing.assert_array_equal(replayed.wavelengths_nm, original.wavelengths_nm)
        assert (replayed.info.source, replayed.info.simulated) == (source.stem, True)
    assert (copy["verdict"], study.record(copy["path"]).usable) == ("pass", False)
    assert ok("identify", study.folder, copy["path"])["subject"] == FIRST


def test_a_study_with_no_rig_says_so(empty):
    enrol(empty, FIRST, "v1")
    assert "has no rig" in refused("capture", empty.folder, FIRST, "--hand", "left", "--session", 1)
    assert palmlab("capture", empty.folder, FIRST, "--hand", "foot", "--session", 1).status == 2
