"""A withdrawal is whole, and what an ethics board asks."""

import csv
import getpass
import os
import stat
import sys
from datetime import date
from itertools import count
from pathlib import Path

import cv2
import numpy as np
import pytest

from palmlab import api
from palmlab.storage.mentions import Mentions
from palmlab.storage.slot_file import SlotFile, Slots, erase_slots
from palmlab.study.exports import exporting
from palmlab.study.folder import StudyFolder
from tests.records.mishaps import copy_folder, disk_full, killed, run
from tests.records.model import cached_trace, picture
from tests.support import all_bytes, ok, palmlab, refused


def path_of(study, subject):
    return study.cube_path(study.registry.cubes(subject)[0].cube_id)


@pytest.mark.parametrize(
    ("subject", "text", "left"),
    [
        ("S0-0001", "see s0-0001_left, S0-0001.h5 and S0-0001left", "see *_left, *.h5 and *left"),
        ("S0-0001", "S0-00012 and XS0-0001", None),
        ("2", "moved 2 mm at 12.2 s, in session 2", None),
        ("2", 'same as 2; ID 2; 2_left; like "2"', 'same as *; ID *; *_left; like "*"'),
        ("A", "A stranger, with a ring", None),
        ("700", "dark at 700 nm", None),
        ("007", "007 again, 0.007 s", "* again, 0.007 s"),
        ("V1", "V1, V1-2 and V10", "*, V1-2 and V10"),
        ("P 7", "p7 or P  7", "* or *"),
        ("Straße", "STRASSE, Straße", "*, *"),
    ],
)
def test_an_id_is_erased_where_it_is_meant(subject, text, left):
    mentions = Mentions(subject, ["V1-2"])
    assert mentions.erase(text, "*") == (left or text)
    assert mentions.unmask(mentions.mask(text)) == text or subject == "Straße"


def test_other_peoples_notes_lose_the_id_and_nothing_else(small):
    ok("enrol", small.folder, "Bob-2", "--consent", "v1", "--field", "remark=twin of ann-1")
    ok("overrule", small.folder, path_of(small, "Bob-2"), "retake", "--reason", "like Ann-1_left; moved 2 mm")
    assert "moved 2 mm" in ok("withdraw", small.folder, "2", "--yes")["doubts"][0]
    ok("withdraw", small.folder, "Ann-1", "--yes")
    assert b"ann-1" not in all_bytes(small.folder).lower()
    assert small.registry.cubes()[0].reason == "like a withdrawn volunteer_left; moved 2 mm"


def test_a_kill_at_any_moment_keeps_the_list_of_copies(small):
    world, export = small.folder.parent, small.folder.with_name("ANN-1_left.h5")
    ok("convert", path_of(small, "Ann-1"), export)
    start = copy_folder(world, world.with_name("start"))
    for moment in count(step=3):
        copy_folder(start, world)
        with killed(world, moment) as kill:
            run("withdraw", small.folder, "Ann-1", "--yes")
        again = run("withdraw", small.folder, "Ann-1", "--yes").json
        assert (again["erased"], again["out_of_reach"]) == (2, [str(export)])
        left = all_bytes(small.folder)
        assert b"ann-1" not in left.lower()
        assert cached_trace(0) not in left
        if not kill.struck:
            break
    assert moment > 20
    assert "no record of them" in refused("withdraw", small.folder, "Ann-2", "--yes")


@pytest.mark.skipif(sys.platform == "win32", reason="Its files have no holes")
def test_erasing_fills_no_hole_of_the_cache(tmp_path):
    file = SlotFile(tmp_path / "band.slots", np.dtype([("bytes", "u1", 2**15)]))
    slots = Slots(np.array([1, 300]), np.array([7, 8], np.uint64))
    file.write(slots, np.ones((2, 1), file.record))
    blocks = file.path.stat().st_blocks
    erase_slots(tmp_path, range(1, 300))
    assert file.path.stat().st_blocks <= blocks
    assert file.has_intact(slots).tolist() == [False, True]
    assert file.path.read_bytes().count(1) == 2**15


def test_on_a_full_disk_the_cubes_go_at_once_and_the_rest_at_the_next_command(small):
    path = path_of(small, "Ann-1")
    with disk_full(small.folder, 0, 0, admitted=True):
        assert not run("withdraw", small.folder, "Ann-1", "--yes").ok
    assert not path.exists()
    assert len(ok("list", small.folder)["cubes"]) == 4
    assert b"Ann-1" not in all_bytes(small.folder)


def test_exports_from_backups_and_half_written_ones_are_listed(small, backup, monkeypatch):
    world = small.folder.parent
    ok("convert", path_of(backup, "Ann-1"), world / "from-backup.hdr")
    with monkeypatch.context() as read_only:
        read_only.setattr(StudyFolder, "writable", False)
        ok("roster", backup.folder, "--csv", world / "from-read-only.csv")
    start = copy_folder(world, world.with_name("start"))
    for moment in count():
        with killed(copy_folder(start, world), moment):
            run("convert", path_of(small, "Ann-1"), world / "cut-short.h5")
        if leftovers := list(world.glob("cut-short.h5.*")):
            break
    listed = set(map(Path, ok("withdraw", small.folder, "Ann-1", "--yes")["out_of_reach"]))
    assert {*leftovers, *world.glob("from-*")} <= listed


def test_an_export_from_a_backup_that_was_away_is_listed_when_it_returns(small, backup):
    export = small.folder.with_name("Ann-1.h5")
    ok("convert", path_of(backup, "Ann-1"), export)
    away = backup.folder.rename(backup.folder.with_name("away"))
    assert not ok("withdraw", small.folder, "Ann-1", "--yes")["out_of_reach"]
    assert ok("backup", small.folder, away)["out_of_reach"] == [str(export)]
    again = ok("withdraw", small.folder, "Ann-1")
    assert (again["out_of_reach"], again["backups"]) == ([str(export)], [])
    assert b"Ann-1" not in all_bytes(small.folder) + all_bytes(away)


def test_reports_are_backed_up_and_erased_with_whom_they_name(small, backup):
    (small.reports_folder / "about Ann-1").mkdir(parents=True)
    ok("roster", small.folder, "--csv", small.reports_folder / "about Ann-1" / "roster.csv")
    (small.reports_folder / "mine.txt").write_text("Ask Ann-1 back.")
    ok("backup", small.folder, backup.folder)
    assert len(list(backup.reports_folder.rglob("*.*"))) == 2
    assert ok("withdraw", small.folder, "Ann-1", "--yes")["out_of_reach"] == [
        str(small.reports_folder / "mine.txt")
    ]
    (small.reports_folder / "mine.txt").unlink()
    ok("backup", small.folder, backup.folder)
    for folder in (small.folder, backup.folder):
        assert not list(folder.glob("reports/*"))
        assert b"Ann-1" not in all_bytes(folder)


def test_the_receipt_is_dated_and_follows_the_backups(small, backup, tmp_path):
    ok("backup", small.folder, tmp_path / "lost")
    assert "lies in a study" in refused(
        "withdraw", small.folder, "Ann-1", "--yes", "--receipt", small.folder / "r"
    )
    first = ok("withdraw", small.folder, "ann-1", "--yes", "--receipt", tmp_path / "receipt.txt")
    assert set(first["backups"]) == {str(backup.folder), str(tmp_path / "lost")}
    assert (tmp_path / "receipt.txt").read_text("utf-8") == first["receipt"]
    assert all(part in first["receipt"] for part in ("Ann-1", first["erased_utc"][:10], "2 backups"))
    ok("backup", small.folder, backup.folder)
    ok("backup", small.folder, tmp_path / "later")
    assert ok("withdraw", small.folder, "Ann-1")["backups"] == [str(tmp_path / "lost")]
    assert "still holds" in refused("backup", small.folder, tmp_path / "lost", "--gone")
    (tmp_path / "lost").rename(tmp_path / "shredded")
    ok("backup", small.folder, tmp_path / "lost", "--gone")
    ok("backup", small.folder, backup.folder)
    assert "No backup or export" in ok("withdraw", small.folder, "Ann-1")["receipt"]


def test_discard_erases_one_cube_everywhere(small, backup, tmp_path):
    path = path_of(small, "Ann-1")
    ok("convert", path, tmp_path / "copy.h5")
    result = ok("discard", small.folder, path, "--reason", "a stranger")
    assert (result["erased"], result["out_of_reach"]) == (1, [str(tmp_path / "copy.h5")])
    assert ok("backup", small.folder, backup.folder)["erased"] == 1
    assert cached_trace(0) not in all_bytes(small.folder)
    assert not [*small.folder.parent.rglob(path.name)]
    assert (small.registry.audit("discard")[0].reason, len(small.registry.cubes("Ann-1"))) == (
        "a stranger",
        1,
    )
    (tmp_path / "m.csv").write_text("path,subject,hand,session,sample\ncopy.h5,Ann-1,left,1,5")
    assert "was erased" in refused("import", small.folder, tmp_path / "m.csv")
    assert "not a cube" in refused("discard", small.folder, "nothing.h5", "--reason", "r")


def test_importing_again_brings_nobody_back_without_a_new_consent(small, tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), picture(0))
    (tmp_path / "m.csv").write_text("path,subject,session,sample,wavelength_nm\na.png,ANN-1,1,1,700")
    ok("withdraw", small.folder, "Ann-1", "--yes")
    assert "withdrew from this study" in refused("import", small.folder, tmp_path / "m.csv", "--roi")
    ok("enrol", small.folder, "Ann-1", "--consent", "v2")
    assert ok("import", small.folder, tmp_path / "m.csv", "--roi")["imported"] == 1
    assert ok("withdraw", small.folder, "Ann-1", "--yes")["erased"] == 1


def test_who_stops_keeps_their_data_until_they_consent_again(small):
    assert ok("withdraw", small.folder, "Ann-1", "--keep-data")["erased"] == 0
    assert len(small.registry.cubes("Ann-1")) == 2
    assert ok("roster", small.folder)["volunteers"][0]["status"] == "stopped; data kept"
    assert "stopped taking part" in refused(
        "capture", small.folder, "Ann-1", "--hand", "left", "--session", 1
    )
    ok("enrol", small.folder, "Ann-1", "--consent", "v2")
    assert not small.registry.volunteer("Ann-1").stopped_utc


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has access lists, not modes")
def test_whatever_holds_a_palm_or_an_id_is_private(small, key, tmp_path):
    out, umask = tmp_path / "out", os.umask(0)
    try:
        out.mkdir(0o700)
        for name in ("a.h5", "b.hdr", "c.ome.tif"):
            ok("convert", path_of(small, "Ann-1"), out / name)
        ok("export", small.folder, out / "rois")
        ok("list", small.folder, "--csv", out / "log.csv")
        ok("backup", small.folder, out / "plain")
        ok("restore", out / "plain", out / "restored")
        ok("withdraw", small.folder, "Bob-2", "--yes", "--receipt", out / "receipt.txt")
    finally:
        os.umask(umask)
    made = [path for path in [*out.rglob("*"), Path(key["identity"])] if path.suffix != ".lock"]
    assert not [path for path in made if stat.S_IMODE(path.stat().st_mode) & 0o077]


def test_the_audit_trail_says_who_and_has_exports_rigs_and_protocols(small, tmp_path):
    ok("--operator", "Op 7", "export", small.folder, tmp_path / "rois")
    ok("rig", small.folder, "sim")
    ok("settings", small.folder, "--samples", 3)
    api.Study(small.folder, operator="Op 8").enrol("Cy-3", "v1", share=False)
    entries = ok("audit", small.folder)["entries"][-4:]
    assert [(e["action"], e["operator"]) for e in entries] == [
        ("export", "Op 7"),
        ("rig", ""),
        ("settings", ""),
        ("consent", "Op 8"),
    ]
    assert {entry["user"] for entry in entries} == {getpass.getuser()}
    assert entries[-1]["detail"] == "v1; may not be shared"


def test_an_export_leaves_out_who_declined_and_can_replace_ids(small, tmp_path):
    ok("enrol", small.folder, "Ann-1", "--consent", "v1", "--no-share")
    ok("enrol", small.folder, "Ann-1", "--consent", "v2")
    result = ok("export", small.folder, tmp_path / "rois", "--fresh-ids")
    assert (result["samples"], result["declined"]) == (4, 1)
    with (tmp_path / "rois" / "labels.csv").open(encoding="utf-8-sig") as file:
        subjects = [row["subject"] for row in csv.DictReader(file)]
    numbers = [
        next(n for n in range(6) if np.array_equal(roi[0], picture(n))) for roi in np.load(result["path"])
    ]
    assert (
        len(set(zip(subjects, [number // 2 for number in numbers], strict=True))) == len(set(subjects)) == 2
    )
    assert sorted(numbers) == [2, 3, 4, 5]
    assert not {"Bob-2", "2"} & set(subjects)
    assert not ok("withdraw", small.folder, "Ann-1", "--yes")["out_of_reach"]
    assert ok("withdraw", small.folder, "Bob-2", "--yes")["out_of_reach"] == [str(tmp_path / "rois")]


def test_a_study_past_its_retention_date_says_so_and_exports_nothing(small, tmp_path):
    assert "is not a date" in refused("settings", small.folder, "--retain-until", "soon")
    ok("settings", small.folder, "--retain-until", date.today())
    assert ok("check", small.folder)["ok"]
    ok("settings", small.folder, "--retain-until", "2020-01-01")
    assert "only until 2020-01-01" in run("list", small.folder).err
    assert "only until" in refused("check", small.folder)
    assert "only until" in refused("export", small.folder, tmp_path / "rois")


def test_discarding_another_programs_copy_of_a_cube_erases_nothing(small):
    path = path_of(small, "Ann-1")
    copy = path.with_name(f"{path.stem}.sync-conflict-1.h5")
    copy.write_bytes(path.read_bytes())
    assert "Nothing was erased" in refused("discard", small.folder, copy, "--reason", "a copy")
    assert path.exists()


def test_a_report_never_costs_the_user_a_file(small, tmp_path):
    (mine := tmp_path / "site" / "index.html").parent.mkdir()
    mine.write_text("My page")
    for folder in (small.folder, small.reports_folder, mine.parent):
        assert "new folder" in refused("evaluate", small.folder, "--report", folder)
    assert "is a folder" in refused("evaluate", small.folder, "--scores", tmp_path, "--overwrite")
    assert "own folder" in refused("evaluate", small.folder, "--scores", small.cache_folder / "x.csv")
    with exporting(
        small, small.reports_folder / "one", small.registry.cubes(), "a report", folder=True
    ) as folder:
        (folder / "index.html").write_text("palmlab")
    (folder / "thesis.docx").write_text("Mine")
    ok("discard", small.folder, path_of(small, "Ann-1"), "--reason", "a stranger")
    assert ([path.name for path in folder.iterdir()], mine.read_text()) == (["thesis.docx"], "My page")


def test_a_file_that_names_them_is_listed_whatever_its_kind(small):
    small.reports_folder.mkdir(exist_ok=True)
    (figure := small.reports_folder / "fig1.h5").write_bytes(path_of(small, "Ann-1").read_bytes())
    (notes := small.folder / "notes.txt").write_text("Ask Ann-1 back.", "utf-16")
    assert set(ok("withdraw", small.folder, "Ann-1", "--yes")["out_of_reach"]) == {str(figure), str(notes)}


def test_a_receipt_still_lists_a_backup_that_the_study_was_restored_from(small, backup):
    ok("withdraw", small.folder, "Ann-1", "--yes")
    small.registry.path.unlink()
    (small.records_folder / "copy-of-registry").unlink()
    palmlab("restore", backup.folder, small.folder)
    assert ok("withdraw", small.folder, "Ann-1")["backups"] == [str(backup.folder)]


def test_a_voltage_table_of_any_kind_is_backed_up_and_restored(small, tmp_path):
    (small.folder / "volts.txt").write_text("nm\tch1\n700\t1\n")
    small.rig_file.write_text(small.rig_file.read_text() + "# voltage_table = 'volts.txt'\n")
    ok("backup", small.folder, tmp_path / "backup")
    ok("restore", tmp_path / "backup", tmp_path / "again")
    assert (tmp_path / "again" / "volts.txt").read_text() == "nm\tch1\n700\t1\n"
