"""Deciding whether a folder may be updated as a study's backup, and learning what happened there."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from palmlab.core.errors import InputError, Remedy
from palmlab.core.words import counted
from palmlab.storage.database import RECORDS_FOLDER, DamagedRegistryError, examine, forget_loaded, salvaged
from palmlab.storage.erasures import EarlierFile
from palmlab.storage.registry import Registry
from palmlab.storage.schema import export_name
from palmlab.study.backup_folder import BACKUP_ID, LAST_CHANGE, EncryptedBackup, PlainBackup
from palmlab.study.erasing import purge
from palmlab.study.folder import ENCRYPTED, StudyFolder, names_in, new_cube_id


def open_backup(study: StudyFolder, folder: Path, recipient: str | None) -> tuple[PlainBackup, str]:
    """Return the study's backup in `folder`, which is made if it is new or empty, and its id.

    Raise `InputError` if the folder holds anything else, or was made with another key or with none.
    """
    if folder.is_relative_to(study.folder) or study.folder.is_relative_to(folder):
        raise InputError(f"{folder} and the study lie one inside the other. Name a folder on another disk.")
    if recipient is not None:
        from palmlab.storage.age import parse_recipient

        recipient = parse_recipient(recipient)
    copy, known = PlainBackup(folder), {one.backup_id: one for one in study.registry.copies.backups()}
    backup_id = next(iter(copy.marked(BACKUP_ID)), None)
    encrypted, plain = copy.layout.is_encrypted_backup, copy.layout.has_registry
    whose = {copy.layout.marked_id(), study.registry.study_id() if backup_id in known else None} - {None}
    with suppress(DamagedRegistryError), salvaged(copy.layout.registry.path) as path:
        whose.add(Registry(path).study_id())
    if whose - {study.registry.study_id()}:
        raise InputError(f"{folder} holds another study. Name a new folder, or this study's backup.")
    if not whose:
        copy.layout.claim(study.registry.study_id())
    elif backup_id is None and (encrypted or plain):  # Its mark was lost, or 0.1.0 made it.
        same_place = [one.backup_id for one in known.values() if one.folder == folder != Path(one.backup_id)]
        backup_id = next(reversed(same_place), None)
    encrypted |= backup_id in known and bool(known[backup_id].recipient)
    if plain and recipient and not encrypted:
        raise InputError(
            f"{folder} is a backup that is not encrypted.", "Name a new folder, and then delete that one."
        )
    if encrypted:
        # The key is never taken from the backup itself, where anybody who held the disk could change it.
        recorded = known[backup_id].recipient if backup_id in known else ""
        recipient = recipient or recorded
        if not recipient:
            raise InputError(
                f"{folder} is encrypted, with a key that this study has no note of.", Remedy.GIVE_RECIPIENT
            )
        if {recorded, *copy.marked(ENCRYPTED)} - {"", recipient}:
            raise InputError(f"{folder} is encrypted with another key.", "For a new key, name a new folder.")
    if recipient:  # At once, so that a run which is cut short is never taken for a plain backup.
        copy.layout.mark(ENCRYPTED + recipient)
    return EncryptedBackup(folder, recipient) if recipient else copy, backup_id or new_cube_id()


def is_begun(folder: Path) -> bool:
    """Return whether a folder holds more than the marks of a first backup that was cut short."""
    return bool(set(names_in(folder)) - {RECORDS_FOLDER, "study.lock", "study.lock.holder"})


def require_older(study: StudyFolder, copy: PlainBackup) -> None:
    """Raise `InputError` if the backup holds a cube or an audited change that the study lacks."""
    history = set(study.registry.history())
    changed = not {int(mark) for mark in copy.marked(LAST_CHANGE)} <= history
    changed |= bool(copy.layout.marked_erasures() - study.registry.erasures.names())
    cube_ids = copy.cube_ids()
    if copy.layout.has_registry:
        forget_loaded(copy.layout.registry.path)
        try:
            copy.problems += filter(None, [examine(copy.layout.registry.path)[1]])
        except DamagedRegistryError as error:
            copy.problems.append(error.cause)
        copy.problems = [f"In the backup: {fault} It was written again." for fault in copy.problems]
        with suppress(DamagedRegistryError), salvaged(copy.layout.registry.path) as path:
            changed |= not set(Registry(path).history()) <= history
            cube_ids |= Registry(path).cube_ids()
    only_there = cube_ids - study.registry.known_ids() - study.ids_on_disk()
    if only_there or changed:
        what = counted(len(only_there), "cube") if only_there else "changes"
        raise InputError(
            f"{copy.folder} holds {what} that {study.folder} lacks, and a backup would lose them. "
            "Check the order of the two folders (the study comes first), or back up to a new folder."
        )


def learn_from_backup(study: StudyFolder, folder: Path) -> list[str]:
    """Take in the exports that were made from a plain backup, if it is at hand. The caller holds the study.

    Return those that were not known, and that hold somebody who is erased.
    """
    copy = StudyFolder(folder)
    with suppress(DamagedRegistryError):
        if folder == study.folder or not (names_in(folder) and copy.has_registry):
            return []
        with salvaged(copy.registry.path) as path:
            theirs = Registry(path)
            if theirs.study_id() != study.registry.study_id():
                return []
            copied, replaced = theirs.copies.copied(), theirs.cube_ids() & study.registry.erasures.unwanted()
            earlier = {
                r.cube_id: EarlierFile(r.slot, r.sha256) for i in replaced for r in theirs.cubes(cube_id=i)
            }
        study.registry.erasures.learn_earlier_files(earlier)
        exports = [one._replace(name=export_name(study.folder, Path(one.name))) for one in copied.exports]
        found = study.registry.copies.learn(replace(copied, exports=exports))
        purge(study)
        return found
    return []
