import pytest

from palmlab.analysis.opening import open_study
from palmlab.core.errors import StorageError
from palmlab.storage.registry import Registry
from palmlab.study import erasing, withdrawal
from tests.studies.killing import kill_and_recover
from tests.support import BANDS_NM, ok, palmlab, take

FIRST = "Va-7731"


def test_a_killed_capture_loses_no_acknowledged_frame(study):
    counts = [
        kill_and_recover(study.folder, FIRST, 2 + n, s, len(BANDS_NM)) for n, s in enumerate([0.3, 1.3])
    ]
    assert sum(frames for frames, _, _ in counts) > 0
    assert ok("check", study.folder)["ok"]


def refuse(*_):
    raise StorageError("The disk went away.")


def test_a_crash_between_file_and_registry_is_finished_once(station, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(StorageError, match="frames are kept in"):
        patch.setattr(Registry, "add_cubes", refuse)
        take(station, FIRST, "left", 2)
    station.close()
    (spool,) = station.study.spools()
    content = spool.read_bytes()
    (recovered,) = open_study(station.study.folder)[1].cubes
    assert recovered.usable
    spool.write_bytes(content)  # As if the crash had come just before the spool was deleted.
    assert ok("check", station.study.folder) == {"ok": True, "problems": [], "checked": 9, "recovered": []}
    assert not spool.exists()


def test_a_withdrawal_cut_short_is_finished_and_takes_unfinished_spools(station, monkeypatch):
    study = station.study
    with monkeypatch.context() as patch:
        patch.setattr(Registry, "add_cubes", refuse)
        patch.setattr(erasing, "purge", refuse)
        with pytest.raises(StorageError):
            take(station, FIRST, "left", 2)
        with pytest.raises(StorageError):
            withdrawal.withdraw(study, FIRST)
    station.close()
    assert ok("check", study.folder)["checked"] == len(list(study.cubes_folder.iterdir())) == 4
    assert not study.spools()


def test_a_damaged_spool_is_kept_and_reported(study):
    study.spool_path("0123456789abcdef").write_bytes(b"x" * 10_000)
    study.spool_path("1123456789abcdef").touch()
    outcome = palmlab("check", study.folder, "--json")
    assert (outcome.status, len(outcome.json["problems"])) == (1, 1)
    assert [spool.stem for spool in study.spools()] == ["0123456789abcdef"]
    assert len(ok("list", study.folder)["cubes"]) == 8
