"""Damage is never silent and never spreads, and a study can be rebuilt."""

import shutil
import threading
from random import Random

import cv2
import numpy as np
import pytest

from palmlab import api
from palmlab.core.errors import InputError, StorageError
from palmlab.storage.database import COPY_NAME, DamagedRegistryError, forget_loaded
from palmlab.study.corrections import place_gaps
from palmlab.study.folder import StudyFolder
from palmlab.study.volunteers import enrol
from tests.records.mishaps import flip, run, truncate
from tests.records.model import picture
from tests.support import all_bytes, ok, refused


def answers(folder):
    audit = [
        entry
        for entry in run("audit", folder).json["entries"]
        if entry["action"] not in ("rebuild", "repair")
    ]
    return run("list", folder).json, run("roster", folder).json, run("settings", folder).json, audit


def test_a_cut_calibration_and_an_empty_rig_file_are_reported_and_restored(small, backup):
    calibration = next(small.calibrations_folder.glob("*.h5"))
    good = {path: path.read_bytes() for path in (calibration, small.rig_file)}
    truncate(calibration, 0.5)
    truncate(small.rig_file, 0)
    for command in (["check", small.folder], ["backup", small.folder, backup.folder]):
        problems = run(*command).json["problems"]
        assert all(any(str(path) in problem for problem in problems) for path in good)
    assert ok("check", backup.folder)["ok"]
    ok("restore", backup.folder, small.folder)
    assert {path: path.read_bytes() for path in good} == good


def test_an_edited_rig_file_is_audited_and_the_one_before_is_kept(small, backup):
    before = small.rig_file.read_text("utf-8")
    small.rig_file.write_text(f"# Mine.\n{before}", "utf-8")
    assert "has changed since" in run("list", small.folder).err
    ok("backup", small.folder, backup.folder)
    assert backup.rig_file.read_text("utf-8").startswith("# Mine.")
    assert small.registry.audit("rig")[-1].detail == "edited by hand: rig.toml"
    small.rig_file.write_text(f"# Mine too.\n{before}", "utf-8")
    ok("rig", small.folder, "sim")
    kept = {path.read_text("utf-8") for path in small.rigs_folder.iterdir()}
    assert {before, f"# Mine.\n{before}", f"# Mine too.\n{before}"} < kept


def test_a_rig_file_with_a_flipped_digit_is_not_taken_for_an_edit(small):
    before = small.rig_file.read_bytes()
    flip(small.rig_file, 8 * before.index(b"0.005") + 32)
    assert "single bit" in refused("check", small.folder)
    ok("rebuild", small.folder)
    assert small.rig_file.read_bytes() == before


def test_a_transcript_is_added_to_nothing_but_a_transcript(small, tmp_path):
    cube = small.cube_path(small.registry.cubes()[0].cube_id)
    copy = shutil.copy(cube, tmp_path / "copy.h5")
    for path in (cube, copy):
        assert not run("doctor", small.folder, "--transcript", path).ok
    assert ok("check", small.folder)["ok"]
    assert copy.read_bytes() == cube.read_bytes()


def test_no_flipped_bit_of_the_registry_is_believed(small, backup):
    whole, good, expected = (
        small.registry.path.read_bytes(),
        backup.registry.path.read_bytes(),
        answers(small.folder),
    )
    for bit in sorted({*range(8 * 56, 8 * 76), *Random(0).sample(range(8 * len(whole)), 200)}):
        small.registry.path.write_bytes(whole)
        flip(small.registry.path, bit)
        forget_loaded(small.registry.path)
        with pytest.raises(DamagedRegistryError):
            StudyFolder.open(small.folder)
    assert run("check", small.folder).json["problems"]
    assert "rebuild" in refused("backup", small.folder, backup.folder)
    assert backup.registry.path.read_bytes() == good
    ok("rebuild", small.folder)
    assert answers(small.folder) == expected


@pytest.mark.parametrize("name", ["registry.sqlite", COPY_NAME])
def test_everything_comes_back_with_no_backup(small, name):
    cubes = small.registry.cubes()
    ok("enrol", small.folder, "Ann-1", "--consent", "v2", "--field", "remark=scar", "--no-share")
    ok("overrule", small.folder, cubes[0].cube_id, "retake", "--reason", "ink")
    ok("relabel", small.folder, cubes[1].cube_id, "--session", 3, "--reason", "late")
    ok("withdraw", small.folder, "Bob-2", "--yes")
    small.registry.add_lamp_time("Ann-1", 1, 12.5)
    small.registry.note("lamp overrun", "A hand passed the limit.", "Ann-1")
    expected = answers(small.folder)
    (small.folder / name).unlink()
    assert ok("rebuild", small.folder)["cubes"] == 4
    assert answers(small.folder) == expected
    assert b"Bob-2" not in all_bytes(small.folder)


def test_an_older_registry_that_is_put_back_orphans_nothing(small, backup, tmp_path):
    import_one(small, tmp_path, "Cy-3")
    ok("withdraw", small.folder, "Ann-1", "--yes")
    expected = answers(small.folder)
    shutil.copy(backup.registry.path, small.registry.path)
    assert "was older than its copy" in run("list", small.folder).err
    assert answers(small.folder) == expected
    assert b"Ann-1" not in all_bytes(small.folder)


def test_a_whole_backup_that_is_copied_back_brings_nobody_back_and_hides_no_cube(small, backup, tmp_path):
    import_one(small, tmp_path, "Cy-3")
    import_one(small, tmp_path, "Di-4")
    ok("withdraw", small.folder, "Ann-1", "--yes")
    shutil.copytree(backup.folder, small.folder, dirs_exist_ok=True)
    for command in ("list", "evaluate", "roster"):
        assert "is not in the registry" in refused(command, small.folder)
    assert b"Ann-1" not in all_bytes(small.folder)
    assert "is not in the registry" in refused("backup", small.folder, tmp_path / "new")
    assert len(list(tmp_path.glob("new/cubes/*"))) == 6
    ok("enrol", small.folder, "Di-4", "--consent", "v1")
    assert ok("withdraw", small.folder, "Di-4", "--yes")["erased"] == 1
    (problem,) = run("rebuild", small.folder).json["problems"]
    assert problem.startswith("Cy-3 has cubes, and no consent")
    assert [cube["subject"] for cube in ok("list", small.folder)["cubes"]] == [
        "Bob-2",
        "Bob-2",
        "2",
        "2",
        "Cy-3",
    ]


def test_with_both_registries_lost_the_cubes_come_back_and_the_loss_is_told(small, backup):
    ok("withdraw", small.folder, "Ann-1", "--yes")
    labels = {record.label for record in small.registry.cubes()}
    shutil.copytree(backup.cubes_folder, small.cubes_folder, dirs_exist_ok=True)
    for name in ("registry.sqlite", COPY_NAME):
        truncate(small.folder / name, 0.5)
    (small.records_folder / "ledger").unlink()
    lost, *withdrawn = run("rebuild", small.folder).json["problems"]
    assert "Consents, fields, overrulings" in lost
    assert sum("somebody who withdrew" in problem for problem in withdrawn) == 2
    assert {record.label for record in small.registry.cubes()} == labels
    ok("withdraw", small.folder, "Ann-1")
    assert b"Ann-1" not in all_bytes(small.folder)
    assert "would lose them" in refused("backup", small.folder, backup.folder)
    assert "declined sharing" in refused("export", small.folder, small.folder.with_name("rois"))


def import_one(study, folder, subject):
    cv2.imwrite(str(folder / "new.png"), picture(len(study.registry.cubes()) + 50))
    (folder / "new.csv").write_text(
        f"path,subject,hand,session,sample,wavelength_nm\nnew.png,{subject},left,1,1,700"
    )
    ok("import", study.folder, folder / "new.csv", "--roi")


def test_no_damage_to_the_cache_changes_an_answer(small, tmp_path):
    study, probe = api.Study(small.folder), small.cube_path(small.registry.cubes()[0].cube_id)

    def answer():
        return study.rois([700])[0][:6].tobytes(), study.identify(probe).candidates[0].distance

    expected, random = answer(), Random(0)
    for path in sorted(filter(lambda path: path.is_file(), small.cache_folder.rglob("*"))):
        for spoil, how in [(flip, random.getrandbits(30)), (flip, 3), (truncate, 0.6)]:
            spoil(path, how)
            assert answer() == expected, path
    for path in small.cache_folder.rglob("*nm.slots"):
        path.unlink()
    import_one(small, tmp_path, "Cy-3")
    assert answer()[0] == expected[0]
    flip(next(small.cache_folder.glob("*/700.00nm.slots")), 999)
    assert "1 damaged record" in refused("check", small.folder)
    assert ok("check", small.folder)["ok"]


def test_a_lost_cube_does_not_make_its_owner_a_stranger(small, tmp_path):
    probe = shutil.move(small.cube_path(small.registry.cubes()[0].cube_id), tmp_path / "probe.h5")
    shutil.rmtree(small.cache_folder)
    assert "is missing" in refused("identify", small.folder, probe)
    with pytest.raises(StorageError, match="is missing"):
        api.Study(small.folder).rois([700])


def test_no_two_people_are_given_one_id(small):
    enrol(small, "V0005", "v1")
    ok("withdraw", small.folder, "V0005", "--yes")
    given = []
    threads = [
        threading.Thread(target=lambda: given.append(enrol(small, None, "v1").subject)) for _ in range(4)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(given) == ["V0006", "V0007", "V0008", "V0009"]


def test_gaps_are_refused_for_a_crop(small):
    with pytest.raises(InputError, match="no whole hand"):
        place_gaps(small, small.registry.cubes()[0].cube_id, (10, 10), (60, 10), "r")
    assert np.array_equal(api.Study(small.folder).rois([700])[0][0, 0], picture(0))
