"""Whatever records are lost, nobody who withdrew comes back unsaid, and no receipt says too much."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from palmlab.storage.database import COPY_NAME, REGISTRY_NAME
from palmlab.study.folder import StudyFolder
from tests.records.mishaps import run
from tests.support import all_bytes, ok

FIXTURES = Path(__file__).parents[1] / "fixtures"


def lose_registries(folder):
    for name in (REGISTRY_NAME, COPY_NAME):
        (folder / name).unlink(missing_ok=True)


def test_a_rebuilt_study_remembers_its_backups_and_restores_nobody_who_withdrew(small, backup, tmp_path):
    ok("withdraw", small.folder, "Ann-1", "--yes")
    ok("backup", small.folder, later := tmp_path / "later")
    lose_registries(small.folder)
    run("rebuild", small.folder)
    assert ok("withdraw", small.folder, "Ann-1")["backups"] == [str(backup.folder)]
    assert set(ok("withdraw", small.folder, "Bob-2", "--yes")["backups"]) == {str(backup.folder), str(later)}
    ok("enrol", small.folder, "Cy-3", "--consent", "v1")
    assert not ok("withdraw", small.folder, "Cy-3", "--yes")["backups"]
    assert run("restore", backup.folder, small.folder).json["cubes"] == 2
    assert not [word for word in (b"Ann-1", b"Bob-2") if word in all_bytes(small.folder)]


@pytest.mark.parametrize("how", ["rebuild", "restore"])
def test_a_receipt_says_that_exports_may_be_forgotten(small, backup, tmp_path, how):
    ok("export", small.folder, tmp_path / "rois")
    small.registry.path.unlink()
    shutil.rmtree(small.records_folder)
    run(how, *[backup.folder] * (how == "restore"), small.folder)
    result = ok("withdraw", small.folder, "Ann-1", "--yes")
    assert ("No backup" in result["receipt"], "must look" in result["receipt"]) == (False, True)
    assert "every export" in result["doubts"][-1]


def test_an_older_registry_brings_back_no_cube_that_was_relabelled_and_then_erased(small, backup, tmp_path):
    first = small.registry.cubes("Ann-1")[0].cube_id
    ok("overrule", small.folder, first, "retake", "--reason", "not theirs")
    ok("relabel", small.folder, first, "--subject", "Bob-2", "--reason", "theirs")
    ok("backup", small.folder, later := tmp_path / "later")
    ok("withdraw", small.folder, "Bob-2", "--yes")
    lose_registries(small.folder)
    assert run("restore", backup.folder, small.folder).json["cubes"] == 3
    assert not small.cube_path(first).exists()
    assert set(ok("withdraw", small.folder, "Bob-2")["backups"]) == {str(backup.folder), str(later)}


@pytest.mark.parametrize("upgraded", [True, False])
def test_a_withdrawal_by_the_first_release_is_repeated_or_the_doubt_is_told(tmp_path, upgraded):
    backup, folder = (shutil.copytree(FIXTURES / "version-1-backup/study", tmp_path / n) for n in "ab")
    withdraw_as_first_release(folder, "SIM-1")
    if upgraded:
        ok("check", folder)
    lose_registries(folder)
    problems = run("restore", backup, folder).json["problems"]
    assert (b"SIM-1" in all_bytes(folder), any("no cube of SIM-1," in p for p in problems)) == (
        not upgraded,
    ) * 2
    assert "withdraw them again" in ok("restore", backup, tmp_path / "new")["warnings"][0]


def withdraw_as_first_release(folder, subject):
    with closing(sqlite3.connect(folder / REGISTRY_NAME)) as db, db:
        db.executescript("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON")
        theirs = "SELECT cubes.id FROM cubes JOIN volunteers ON volunteers.id = volunteer WHERE subject = ?"
        for (cube_id,) in db.execute(theirs, [subject]).fetchall():
            (folder / "cubes" / f"{cube_id}.h5").unlink()
            db.execute("INSERT INTO unwanted VALUES (?, 1)", [cube_id])
        db.execute("DELETE FROM volunteers WHERE subject = ?", [subject])
        db.execute("INSERT INTO audit VALUES ('2027-01-01T00:00:00+00:00', 'withdrawal', NULL, '', '')")


def test_backups_that_the_study_did_not_see_made_are_listed(small, backup, tmp_path, monkeypatch):
    ok("backup", backup.folder, of_backup := tmp_path / "of-backup")
    with monkeypatch.context() as read_only:
        read_only.setattr(StudyFolder, "writable", False)
        ok("backup", small.folder, of_read_only := tmp_path / "Ann-1 and others")
    listed = ok("withdraw", small.folder, "Ann-1", "--yes")["backups"]
    assert set(map(Path, listed)) == {backup.folder, of_backup, of_read_only.with_name("* and others")}
    assert b"Ann-1" not in all_bytes(small.folder)


def test_an_id_in_a_rig_files_comment_is_listed_until_it_is_gone(small, backup):
    plain = small.rig_file.read_text() + "# 2 lamps, and voltage_table = 'volts.csv'\n"
    (small.folder / "volts.csv").write_text("wavelength_nm,V1\n700,1\n")
    small.rig_file.write_text(plain + "# Realigned after ann-1 knocked it.\n")
    ok("enrol", small.folder, "V1", "--consent", "a")
    ok("backup", small.folder, backup.folder)
    for innocent in ("V1", "2"):
        assert not ok("withdraw", small.folder, innocent, "--yes")["out_of_reach"]
    in_use, kept = map(Path, ok("withdraw", small.folder, "Ann-1", "--yes")["out_of_reach"])
    assert (in_use, kept.parent) == (small.rig_file, small.rigs_folder)
    small.rig_file.write_text(plain)
    kept.unlink()
    ok("backup", small.folder, backup.folder)
    assert not ok("withdraw", small.folder, "Ann-1")["out_of_reach"]
    assert b"ann-1" not in (all_bytes(small.folder) + all_bytes(backup.folder)).lower()
