"""Encrypted backups, rebuilding, restoring and withdrawing, in the window."""

from palmlab.gui.widgets.basic import Choice, Tick
from palmlab.study.folder import StudyFolder


def test_a_new_backup_is_encrypted_and_both_it_and_a_rebuild_bring_a_study_back(operator, rigless, tmp_path):
    space = operator.open(rigless.folder)
    operator.key("Ctrl+7")
    operator.type(tmp_path / "backup", space.study.backups.destination)
    operator.key("Return")
    assert operator.dialog().findChild(Choice).currentText() == "Encrypted, with a new key"
    operator.answer(**{"secret_key's_file": tmp_path / "backup" / "key.txt"})
    operator.reads("Tick the box")
    operator.click(operator.dialog().findChild(Tick))
    operator.answer()
    operator.reads("Choose another place for the key")
    operator.answer(**{"secret_key's_file": tmp_path / "key.txt"})
    for line in ("Backed up, encrypted and verified", "Move it off this disk now", "same disk as the study"):
        operator.reads(line)
    operator.window.close_study()
    operator.until(operator.window.start.cards.isEnabled)

    rigless.registry.path.write_bytes(b"rotten")
    operator.window.open_study(rigless.folder)
    operator.reads("Choose Rebuild")
    operator.click("Rebuild…")
    operator.answer()
    operator.reads("It was made again, with nothing lost")
    operator.click("Restore…")
    paths = {"backup's_folder": "backup", "study's_folder": "new", "secret_key's_file": "key.txt"}
    operator.answer(**{name: tmp_path / path for name, path in paths.items()})
    operator.reads("new holds 4 cubes")
    assert StudyFolder.open(tmp_path / "new").registry.cubes() == rigless.registry.cubes()


def test_stopping_gives_a_receipt_and_names_the_operator(operator, rigless, tmp_path):
    page = operator.open(rigless.folder).check_in
    operator.key("Ctrl+2")
    operator.type("Op 7", page.operator)
    operator.key("Return")
    operator.type("PAA", page.table.search)
    operator.menu(page.more, "Withdraw…")
    operator.choose(operator.dialog().findChild(Choice), "They stop, and their data are kept")
    operator.answer(their_id="PAA")
    operator.reads("PAA has stopped")
    operator.click("Receipt…")
    operator.name_file(tmp_path / "receipt.txt")
    operator.reads("Saved")
    assert "Volunteer: PAA" in (tmp_path / "receipt.txt").read_text("utf-8")
    assert (len(rigless.registry.cubes("PAA")), rigless.registry.audit("stopped")[0].operator) == (2, "Op 7")


def test_enter_alone_replaces_no_rig(operator, study):
    before = study.rig_file.read_bytes()
    operator.open(study.folder)
    operator.key("Ctrl+1")
    operator.menu(operator.space.setup.more, "Use another rig…")
    operator.answer()
    operator.reads("Choose the rig file")
    assert study.rig_file.read_bytes() == before
    operator.click("Cancel")
