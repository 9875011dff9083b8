import ast
import csv
import os
import re
import shutil
import sqlite3
import stat
import sys
from contextlib import closing
from datetime import date, timedelta
from importlib.resources import files
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from palmlab.analysis.evaluation import evaluate_study
from palmlab.core.errors import InputError
from palmlab.core.labels import parse_subject, subject_key
from palmlab.core.monitor import Monitor
from palmlab.jobs import pools as workers
from palmlab.jobs.log import log_path
from palmlab.storage.cube_file import CubeFile, write_cube
from palmlab.storage.database import transaction
from palmlab.study.settings import change_settings
from palmlab.study.visits import roster
from palmlab.study.withdrawal import withdraw
from palmlab_simulators.hand.roi_cube import roi_cube
from tests.support import all_bytes, ok, palmlab, refused

FIRST, SECOND = "Va-7731", "Vb-5519"


def test_ids_that_differ_in_case_or_spaces_are_one_and_print_as_first_typed(empty):
    assert not ok("enrol", empty.folder, "P 007", "--consent", "v1")["already_enrolled"]
    assert ok("enrol", empty.folder, "p007", "--consent", "v2") == {
        "subject": "P 007",
        "consent": "v2",
        "already_enrolled": True,
    }
    assert ok("enrol", empty.folder, "7", "--consent", "v1")["subject"] == "7"
    assert ok("enrol", empty.folder, "007", "--consent", "v1")["subject"] == "007"
    assert len(ok("roster", empty.folder)["volunteers"]) == 3
    assert [e["detail"] for e in ok("audit", empty.folder)["entries"] if e["subject"] == "P 007"] == [
        "v1",
        "v2",
    ]


def test_a_generated_id_is_never_given_twice(empty):
    assert [ok("enrol", empty.folder, "--consent", "v1")["subject"] for _ in range(2)] == ["V0001", "V0002"]
    ok("withdraw", empty.folder, "V0002", "--yes")
    assert ok("enrol", empty.folder, "--consent", "v1")["subject"] == "V0003"


@pytest.mark.parametrize(
    "subject", ["../x", "=1+1", "<script>", "a/b", "a\\b", "", " ", "x" * 65, "a\nb", "a';--"]
)
def test_hostile_ids_are_refused(empty, subject):
    assert "cannot be a volunteer's ID" in refused("enrol", empty.folder, subject, "--consent", "v1")
    assert not empty.registry.volunteers()


@given(st.text())
def test_an_accepted_id_is_stable_and_is_no_path_or_formula(text):
    try:
        subject = parse_subject(text)
    except InputError:
        return
    assert parse_subject(subject) == subject
    assert subject_key(f" {subject} ") == subject_key(subject) != ""
    assert subject[0] not in "=+-@."
    assert not set(subject) & set('/\\<>"\n')


def test_hostile_notes_stay_text(empty, tmp_path):
    ok("settings", empty.folder, "--fields", "Note, =Age")
    note = "=1+1 '); DROP TABLE cubes; <script>"
    ok("enrol", empty.folder, "CON", "--consent", "@v1", "--field", f"note={note}")
    assert "no field called 'name'" in refused(
        "enrol", empty.folder, "X", "--consent", "v1", "--field", "name=x"
    )
    assert ok("roster", empty.folder)["volunteers"][0]["Note"] == note
    ok("roster", empty.folder, "--csv", tmp_path / "roster.csv")
    header, row = csv.reader((tmp_path / "roster.csv").read_text("utf-8-sig").splitlines())
    assert (row[0], row[1], header[-1]) == ("CON", "'@v1", "'=Age")
    assert row[header.index("Note")].startswith("'=1+1")
    assert not [path for path in empty.folder.rglob("*") if "CON" in path.name]


def test_the_roster_shows_who_is_due(study):
    assert roster(study, FIRST)[0].status == "first visit unfinished"
    change_settings(study, samples_per_hand=2)
    (first,) = roster(study, FIRST)
    assert (first.done(1), first.due, first.is_due) == (4, date.today() + timedelta(28), False)
    with transaction(study.registry.path) as db:
        db.execute("UPDATE cubes SET created_utc = '2020-01-01T12:00:00+00:00' WHERE slot = 1")
    assert [progress.status for progress in roster(study)] == [
        "due for second visit",
        f"second visit from {first.due}",
    ]


def test_relabel_changes_the_registry_the_file_and_the_gallery(study):
    ok("enrol", study.folder, "Vc", "--consent", "v1")
    paths = []
    for record in study.registry.cubes(SECOND)[:2]:
        old = study.cube_path(record.cube_id)
        with CubeFile(old) as cube:
            counts = cube.array()
        paths.append(ok("relabel", study.folder, old, "--subject", "vc", "--reason", "mixed up")["path"])
        assert not old.exists()
    with CubeFile(study.cube_path(study.record(paths[1]).cube_id)) as cube:
        assert (cube.info.label.subject, cube.info.label.sample) == ("Vc", 2)
        np.testing.assert_array_equal(cube.array(), counts)
    assert ok("identify", study.folder, paths[0])["subject"] == "Vc"
    assert [e["subject"] for e in ok("audit", study.folder)["entries"] if "mixed up" in e["reason"]] == [
        SECOND,
        "Vc",
    ] * 2
    assert ok("check", study.folder)["ok"]


def test_overrule_takes_a_cube_out_of_recognition(study):
    paths = [study.cube_path(record.cube_id) for record in study.registry.cubes(SECOND)[:2]]
    for path in paths:
        ok("overrule", study.folder, path.name, "retake", "--reason", "ink on the palm")
    assert ok("identify", study.folder, paths[0])["decision"] == "unknown"
    assert "not a cube of this study" in refused("overrule", study.folder, "x.h5", "pass", "--reason", "r")


def test_check_finds_a_flipped_bit_a_missing_cube_and_a_stray(study):
    path, other = (study.cube_path(record.cube_id) for record in study.registry.cubes()[:2])
    whole = path.read_bytes()
    for bit in [0, 8 * len(whole) - 1, *np.random.default_rng(0).integers(8 * len(whole), size=6)]:
        flipped = bytearray(whole)
        flipped[bit // 8] ^= 1 << int(bit % 8)
        path.write_bytes(flipped)
        outcome = palmlab("check", study.folder, "--json")
        assert (outcome.status, outcome.json["ok"]) == (1, False)
        assert [str(path) in problem for problem in outcome.json["problems"]] == [True]
    assert "damaged" in refused("relabel", study.folder, path, "--session", 2, "--reason", "r")
    path.write_bytes(whole)
    other.rename(other.with_name("stray.h5"))
    missing, stray = palmlab("check", study.folder, "--json").json["problems"]
    assert ("is missing" in missing, "not in the registry" in stray) == (True, True)


def test_withdrawal_leaves_only_a_note_and_reaches_the_backup(study, tmp_path):
    ok("settings", study.folder, "--fields", "remark")
    ok("enrol", study.folder, FIRST, "--consent", "v1", "--field", "remark=scar-on-thumb")
    source = study.cube_path(study.registry.cubes(FIRST)[0].cube_id)
    (replayed,) = ok("capture", study.folder, SECOND, "--session", 1, "--replay", source)["cubes"]
    ok("overrule", study.folder, replayed["path"], "retake", "--reason", "a test")
    ok(
        "overrule",
        study.folder,
        study.registry.cubes(SECOND)[0].cube_id,
        "pass",
        "--reason",
        f'not "{FIRST}"',
    )
    ok("convert", source, tmp_path / "copy.ome.tif")
    ok("list", study.folder, "--csv", tmp_path / "log.csv")
    assert ok("backup", study.folder, tmp_path / "backup")["copied"] == 9
    for folder in (study.folder, tmp_path / "backup"):
        assert ok("identify", folder, tmp_path / "copy.ome.tif")["subject"] == FIRST
    caches = [path.read_bytes() for path in study.cache_folder.rglob("700.00nm.slots")]
    traces = [FIRST.encode(), FIRST.lower().encode(), b"scar-on-thumb", *(cache[400:464] for cache in caches)]
    assert len(caches) == 2
    assert all(trace in all_bytes(tmp_path / "backup") for trace in traces)

    assert "--yes" in refused("withdraw", study.folder, FIRST)
    result = ok("withdraw", study.folder, FIRST.upper(), "--yes")
    assert (result["erased"], result["backups"]) == (5, [str(tmp_path / "backup")])
    assert result["out_of_reach"] == [str(tmp_path / "copy.ome.tif"), str(tmp_path / "log.csv")]
    assert ok("backup", study.folder, tmp_path / "backup")["erased"] == 5
    for folder in (study.folder, tmp_path / "backup"):
        left = all_bytes(folder)
        assert not [trace for trace in traces if trace in left]
        assert len(list(folder.rglob("cubes/*"))) == len(ok("list", folder)["cubes"]) == 4
        assert "withdrawal" in [entry["action"] for entry in ok("audit", folder)["entries"]]
        assert ok("identify", folder, tmp_path / "copy.ome.tif")["decision"] == "unknown"
        assert ok("identify", folder, next(folder.glob("cubes/*")))["subject"] == SECOND
        assert ok("check", folder)["ok"]
    assert not log_path().exists() or FIRST not in log_path().read_text("utf-8")


def test_backup_is_incremental_repairs_itself_and_never_copies_damage(study, tmp_path):
    backup = tmp_path / "backup"
    first, second = (study.cube_path(record.cube_id) for record in study.registry.cubes()[:2])
    assert [ok("backup", study.folder, backup)["copied"] for _ in range(2)] == [8, 0]
    (backup / "cubes" / first.name).write_bytes(b"rotten")
    second.write_bytes(b"rotten")
    outcome = palmlab("backup", study.folder, backup, "--json").json
    assert (outcome["copied"], [str(second) in problem for problem in outcome["problems"]]) == (1, [True])
    assert ok("check", backup)["ok"]
    assert "damaged" in refused("backup", study.folder, tmp_path / "new")
    assert not (tmp_path / "new" / "cubes" / second.name).exists()


def test_backup_refuses_a_folder_where_it_would_destroy_something(study, empty, tmp_path):
    assert "another study" in refused("backup", study.folder, empty.folder)
    assert "one inside the other" in refused("backup", study.folder, study.folder / "backup")
    (tmp_path / "papers").mkdir()
    (tmp_path / "papers" / "thesis.txt").touch()
    assert "not empty" in refused("backup", study.folder, tmp_path / "papers")
    ok("backup", study.folder, tmp_path / "backup")
    ok("relabel", tmp_path / "backup", study.registry.cubes()[0].cube_id, "--session", 2, "--reason", "r")
    assert "holds 1 cube that" in refused("backup", study.folder, tmp_path / "backup")


def test_swapped_folders_cannot_roll_a_study_back(study, tmp_path):
    ok("backup", study.folder, tmp_path / "backup")
    ok("backup", tmp_path / "backup", tmp_path / "second")
    ok("enrol", study.folder, FIRST, "--consent", "v2")
    assert "order of the two folders" in refused("backup", tmp_path / "backup", study.folder)
    assert study.registry.volunteer(FIRST).consent_version == "v2"
    ok("backup", study.folder, tmp_path / "backup")
    ok("withdraw", tmp_path / "backup", SECOND, "--yes")
    assert "holds changes" in refused("backup", study.folder, tmp_path / "backup")


def test_a_backup_keeps_a_relabelled_cube_until_its_new_file_is_copied(study, tmp_path):
    backup, old = tmp_path / "backup", study.registry.cubes()[0].cube_id
    ok("backup", study.folder, backup)
    new = Path(ok("relabel", study.folder, old, "--session", 2, "--reason", "r")["path"])
    whole = new.read_bytes()
    new.write_bytes(b"rotten")
    for _ in range(2):
        assert "damaged" in refused("backup", study.folder, backup)
        assert ok("check", backup)["checked"] == 8
    new.write_bytes(whole)
    ok("backup", study.folder, backup)
    assert (ok("check", backup)["ok"], (backup / "cubes" / f"{old}.h5").exists()) == (True, False)


def test_a_full_backup_disk_still_loses_the_withdrawn(study, tmp_path, monkeypatch):
    ok("backup", study.folder, tmp_path / "backup")
    ok("relabel", study.folder, study.registry.cubes(SECOND)[0].cube_id, "--session", 2, "--reason", "r")
    ok("withdraw", study.folder, FIRST, "--yes")
    with monkeypatch.context() as full:
        full.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
        assert "too full" in refused("backup", study.folder, tmp_path / "backup")
    assert FIRST.encode() not in all_bytes(tmp_path / "backup")
    assert ok("backup", study.folder, tmp_path / "backup")["copied"] == 1


def test_withdrawal_finds_the_id_in_relabelled_imports_and_typed_reasons(study, empty, tmp_path):
    write_cube(tmp_path / "wombat77.h5", roi_cube("anybody", "left", 1, 1, [700.0]))
    (tmp_path / "m.csv").write_text("path,subject,session,sample\nwombat77.h5,Wombat77,1,1\n")
    ok("import", empty.folder, tmp_path / "m.csv")
    ok("enrol", empty.folder, "Wombat777", "--consent", "v1")
    ok("enrol", empty.folder, "B", "--consent", "v1")
    ok(
        "relabel",
        empty.folder,
        empty.registry.cubes()[0].cube_id,
        "--subject",
        "B",
        "--reason",
        "not WOMBAT 77.",
    )
    assert ok("import", empty.folder, tmp_path / "m.csv")["already_there"] == 1
    ok("withdraw", empty.folder, "wombat777", "--yes")
    assert ok("withdraw", empty.folder, "wombat77", "--yes")["erased"] == 0
    assert b"wombat" not in all_bytes(empty.folder).lower()
    assert "not a withdrawn volunteer." in [entry["reason"] for entry in ok("audit", empty.folder)["entries"]]


def test_a_replay_of_an_export_is_erased_with_a_source_that_was_relabelled_since(study, tmp_path):
    source = study.cube_path(study.registry.cubes(FIRST)[0].cube_id)
    ok("convert", source, tmp_path / "copy.hdr")
    ok("relabel", study.folder, source, "--session", 2, "--reason", "r")
    ok("capture", study.folder, SECOND, "--session", 1, "--replay", tmp_path / "copy.hdr")
    assert ok("withdraw", study.folder, FIRST, "--yes")["erased"] == 5


def test_a_withdrawal_during_an_analysis_leaves_nothing_and_gives_no_result(study):
    rois = next(study.cache_folder.glob("*/700.00nm.slots")).read_bytes()[400:464]
    shutil.rmtree(study.cache_folder)
    monitor = Monitor(lambda stage, done, _: (stage, done) == ("Cutting ROIs", 7) and withdraw(study, FIRST))
    with patch.object(workers, "_WORTH_A_POOL_S", np.inf), pytest.raises(InputError, match="withdrew while"):
        evaluate_study(study, monitor)
    assert rois not in all_bytes(study.folder)


def test_a_listing_replaces_no_file_unasked_and_stays_out_of_the_backup(study, tmp_path):
    ok("roster", study.folder, "--csv", study.folder / "roster.csv")
    assert "--overwrite" in refused("list", study.folder, "--csv", study.folder / "roster.csv")
    assert "no CSV file" in refused("list", study.folder, "--csv", study.registry.path, "--overwrite")
    assert "column called 'status'" in refused("settings", study.folder, "--fields", "age,Status")
    ok("backup", study.folder, tmp_path / "backup")
    assert not (tmp_path / "backup" / "roster.csv").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has access lists, not modes")
def test_a_study_and_its_backup_are_private(empty, tmp_path):
    (tmp_path / "backup").mkdir(0o755)
    ok("backup", empty.folder, tmp_path / "backup")
    assert {stat.S_IMODE(folder.stat().st_mode) for folder in (empty.folder, tmp_path / "backup")} == {0o700}


def test_a_newer_damaged_or_vanished_study_is_refused(empty, tmp_path):
    assert "is a study already" in refused("init", empty.folder)
    assert "no study in" in refused("list", tmp_path / "gone")
    with closing(sqlite3.connect(empty.registry.path)) as db:
        db.execute("PRAGMA user_version = 99")
    before = all_bytes(empty.folder)
    assert "newer palmlab" in refused("enrol", empty.folder, "X", "--consent", "v1")
    assert all_bytes(empty.folder) == before
    empty.registry.path.write_bytes(b"not a database" * 100)
    assert "palmlab rebuild" in refused("list", empty.folder)


@pytest.mark.skipif(sys.platform == "win32" or os.geteuid() == 0, reason="Modes do not bind this user")
def test_a_read_only_study_can_be_listed_and_checked_but_not_changed(study, tmp_path):
    for path in [*study.folder.rglob("*"), study.folder]:
        path.chmod(0o500)
    try:
        assert "read-only" in refused("enrol", study.folder, "X", "--consent", "v1")
        assert len(ok("list", study.folder)["cubes"]) == ok("check", study.folder)["checked"] == 8
        assert ok("backup", study.folder, tmp_path / "backup")["copied"] == 8
        assert ok("convert", next(study.cubes_folder.iterdir()), tmp_path / "copy.hdr")["files"]
    finally:
        for path in [study.folder, *study.folder.rglob("*")]:
            path.chmod(0o700)


def test_no_message_of_the_records_names_a_flag_or_a_command():
    package = Path(str(files("palmlab")))
    texts = [
        (path.name, node.value)
        for part in ("analysis", "exchange", "jobs", "storage", "study")
        for path in (package / part).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    ]
    assert texts
    assert not [(name, text) for name, text in texts if re.search(r"--[a-z]{2}|`palmlab \w", text)]
