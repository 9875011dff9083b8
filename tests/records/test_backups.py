"""Plain and encrypted backups, and restoring from them."""

import shutil
import subprocess
from pathlib import Path

import pytest

from palmlab.core.cube import CubeInfo
from palmlab.core.errors import StorageError
from palmlab.core.labels import Label
from palmlab.core.plan import Step
from palmlab.storage import copying, database
from palmlab.storage.spool import SpoolWriter
from palmlab.study.backup_checks import is_begun
from palmlab.study.folder import StudyFolder
from tests.records.mishaps import copy_folder, flip, killed, run
from tests.support import all_bytes, ok, refused


@pytest.fixture
def secret(small, key):
    ok("backup", small.folder, small.folder.with_name("secret"), "--recipient", key["recipient"])
    return small.folder.with_name("secret")


def test_an_encrypted_backup_shows_nothing_is_incremental_and_follows_withdrawals(
    small, key, secret, tmp_path
):
    # Whole signatures: ciphertext holds any three given bytes every 16 MB, by chance.
    words = (b"Ann-1", b"SQLite format", b"\x89HDF\r\n\x1a\n", b"sensicam")
    assert [word for word in words if word in all_bytes(small.folder)] == list(words)
    assert not [word for word in words if word in all_bytes(secret)]
    assert ok("backup", small.folder, secret)["copied"] == 0
    flip(next(secret.glob("cubes/*")), 9999)
    assert ok("backup", small.folder, secret)["copied"] == 1
    ok("withdraw", small.folder, "Ann-1", "--yes")
    result = ok("backup", small.folder, secret)
    assert (result["erased"], result["encrypted"], len(list(secret.glob("cubes/*")))) == (2, True, 4)
    assert "same disk" in result["warnings"][0]
    assert ok("restore", secret, tmp_path / "new", "--identity", key["identity"])["cubes"] == 4
    assert StudyFolder.open(tmp_path / "new").registry.cubes() == small.registry.cubes()
    assert b"Ann-1" not in all_bytes(tmp_path / "new")
    assert ok("backup", tmp_path / "new", secret)["copied"] == 0


@pytest.mark.skipif(not shutil.which("age"), reason="The age program is not installed")
def test_the_age_program_opens_a_cube_and_its_keys_work_here(small, key, secret, tmp_path):
    cube = next(small.cubes_folder.iterdir())
    command = ["age", "--decrypt", "--identity", key["identity"], secret / "cubes" / f"{cube.name}.age"]
    assert subprocess.check_output(command) == cube.read_bytes()
    (tmp_path / "theirs.txt").write_text(subprocess.check_output(["age-keygen"], text=True), "utf-16")
    recipient = (tmp_path / "theirs.txt").read_text("utf-16").partition("public key: ")[2].split()[0]
    ok("backup", small.folder, tmp_path / "second", "--recipient", recipient)
    assert (
        ok("restore", tmp_path / "second", tmp_path / "new", "--identity", tmp_path / "theirs.txt")["cubes"]
        == 6
    )


def test_keys_and_folders_that_do_not_fit_are_refused(small, backup, key, secret, tmp_path):
    other, private = ok("make-key", tmp_path / "other.txt"), Path(key["identity"]).read_text().split()[-1]
    for words, message in [
        (["make-key", key["identity"]], "only key. Choose another name.\n"),
        (["make-key", small.folder / "key.txt"], "apart from"),
        (["backup", small.folder, secret, "--recipient", other["recipient"]], "another key"),
        (["backup", small.folder, backup.folder, "--recipient", key["recipient"]], "not encrypted"),
        (["backup", small.folder, tmp_path / "new", "--recipient", "age1nonsense"], "not an age public key"),
        (["backup", small.folder, tmp_path / "new", "--recipient", private], "is the secret key"),
        (["restore", secret, tmp_path / "new"], "--identity"),
        (["restore", secret, tmp_path / "new", "--identity", other["identity"]], "does not open"),
        (["restore", secret, tmp_path / "new", "--identity", small.rig_file], "no age secret key"),
        (["restore", small.folder, backup.folder], "Name the backup first"),
        (["restore", backup.folder, tmp_path], "one inside the other"),
        (["restore", tmp_path / "nothing", tmp_path / "new"], "no study in"),
        (["list", secret], "is an encrypted backup"),
    ]:
        said = refused(*words)
        assert (message in said, private in said, (tmp_path / "new").exists()) == (True, False, False), said
    ok("init", tmp_path / "another")
    assert "another study" in refused("restore", backup.folder, tmp_path / "another")
    assert "another study" in refused("backup", tmp_path / "another", secret, "--recipient", key["recipient"])


def test_a_first_encrypted_backup_that_is_cut_short_never_turns_plain(small, key):
    world, folder = small.folder.parent, small.folder.with_name("secret")
    start = copy_folder(world, world.with_name("start"))
    for moment in range(0, 48, 4):
        with killed(copy_folder(start, world), moment):
            run("backup", small.folder, folder, "--recipient", key["recipient"])
        if is_begun(folder) or small.registry.copies.backups():
            run("backup", small.folder, folder)
        assert b"Ann-1" not in all_bytes(folder)
        assert run("backup", small.folder, folder, "--recipient", key["recipient"]).ok


def test_a_file_that_the_study_does_without_is_no_fault_of_a_restore(small, backup, tmp_path):
    plot = next(small.calibrations_folder.glob("*.png"))
    plot.unlink()
    assert "does without it" in refused("rebuild", small.folder)
    flip(backup.calibrations_folder / plot.name, 9999)
    ok("backup", small.folder, backup.folder)
    ok("restore", backup.folder, tmp_path / "new")
    assert not list(tmp_path.glob("new/calibrations/*.png"))


def test_an_older_study_cannot_roll_an_encrypted_backup_back(small, secret, tmp_path):
    older = shutil.copytree(small.folder, tmp_path / "older")
    ok("enrol", small.folder, "Ann-1", "--consent", "v2")
    ok("backup", small.folder, secret)
    assert "would lose them" in refused("backup", older, secret)


@pytest.mark.parametrize("encrypted", [False, True])
def test_the_last_good_copy_of_a_relabelled_cube_outlives_its_first_owner(
    small, backup, key, secret, encrypted
):
    folder, first = secret if encrypted else backup.folder, small.registry.cubes("Ann-1")[0]
    new = Path(ok("relabel", small.folder, first.cube_id, "--subject", "Bob-2", "--reason", "r")["path"])
    whole = new.read_bytes()
    ok("withdraw", small.folder, "Ann-1", "--yes")
    flip(new, 9999)
    assert "is damaged" in refused("backup", small.folder, folder)
    assert b"Ann-1" not in all_bytes(folder)
    assert (str(folder) in ok("withdraw", small.folder, "Ann-1")["backups"]) == encrypted
    ok("restore", folder, small.folder, "--identity", key["identity"])
    assert new.read_bytes() == whole
    ok("backup", small.folder, folder)
    assert not list(folder.glob(f"cubes/{first.cube_id}*"))
    assert b"Ann-1" not in all_bytes(small.folder)


def test_a_read_only_study_is_backed_up_with_its_spools(small, tmp_path, monkeypatch):
    info = CubeInfo("captured", True, Label("Ann-1", "left", 3, 1), "ab" * 8, plan=(Step(700, 0.1),))
    SpoolWriter(small.spool_path(info.cube_id), info, (8, 8), None).close()
    with monkeypatch.context() as read_only:
        read_only.setattr(StudyFolder, "writable", False)
        before = all_bytes(small.folder)
        ok("backup", small.folder, tmp_path / "backup")
        assert all_bytes(small.folder) == before
    assert ok("restore", tmp_path / "backup", tmp_path / "new")["cubes"] == 7
    ok("backup", small.folder, tmp_path / "backup")
    assert not list(tmp_path.glob("backup/spool/*"))


def test_a_study_on_a_full_disk_can_be_backed_up(small, tmp_path, monkeypatch):
    def write(path, image, write=database._write):
        if path == small.registry.path:
            raise StorageError("The disk is full.")
        write(path, image)

    monkeypatch.setattr(database, "_write", write)
    assert "could not record this backup" in refused("backup", small.folder, tmp_path / "backup")
    assert ok("check", tmp_path / "backup")["checked"] == 6


def test_many_cubes_are_flushed_together_and_a_cut_short_backup_is_never_trusted(
    small, tmp_path, monkeypatch
):
    monkeypatch.setattr(copying, "_MANY_FILES", 0)
    assert ok("backup", small.folder, tmp_path / "backup")["copied"] == 6
    assert ok("restore", tmp_path / "backup", tmp_path / "new")["cubes"] == 6
    flip(next(tmp_path.glob("backup/cubes/*")), 9999)
    assert ok("backup", small.folder, tmp_path / "backup", "--quick")["copied"] == 0
    (tmp_path / "backup" / "records" / "unfinished").touch()
    assert ok("backup", small.folder, tmp_path / "backup", "--quick")["copied"] == 1


@pytest.mark.parametrize("encrypted", [False, True])
def test_the_last_good_copy_of_an_earlier_rig_file_is_not_replaced(small, backup, key, secret, encrypted):
    folder, before = secret if encrypted else backup.folder, small.rig_file.read_bytes()
    (kept,) = small.rigs_folder.iterdir()
    ok("rig", small.folder, "sim")
    for path in (kept, *folder.glob("rigs/*")):
        flip(path, 999)
    assert "is damaged" in refused("backup", small.folder, folder)
    ok("restore", folder, small.folder, "--identity", key["identity"])
    assert kept.read_bytes() == before
