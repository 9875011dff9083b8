"""Backing a study up to a verified, incremental copy that opens as a study."""

import shutil
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from palmlab.core.errors import InputError, StorageError
from palmlab.core.monitor import Monitor
from palmlab.core.records import CubeRecord
from palmlab.storage.atomic import disk_errors, replacing, require_free_space, sha256_of
from palmlab.storage.registry import Registry
from palmlab.study.checksums import problems_of_each, require_intact
from palmlab.study.folder import REGISTRY_NAME, StudyFolder
from palmlab.study.lock import Recovery, changing, delete_cubes, erase_stale_caches, purge


@dataclass(frozen=True)
class Backup:
    """What a backup holds, how many cubes this run copied and erased, and what went wrong."""

    folder: Path
    cubes: int
    copied: int
    erased: int
    problems: tuple[str, ...]


def back_up(study: StudyFolder, folder: Path, monitor: Monitor, *, reread: bool = True) -> Backup:
    """Update the backup in `folder`: erase what was withdrawn, then copy what is new.

    Each new copy is read back. So is each older one, unless `reread` is false. A damaged cube never
    replaces a good copy. Raise `InputError` if `folder` holds anything but an older copy of this study.
    """
    with ExitStack() as held:
        recovery = held.enter_context(changing(study)) if study.writable else Recovery()
        copy = _open_copy(study, Path(folder).expanduser().resolve())
        held.enter_context(changing(copy))
        records, unwanted = study.registry.cubes(), set(study.registry.unwanted(purged_too=True))
        earlier = {record.slot: record for record in copy.registry.cubes()}
        known = unwanted | {record.cube_id for record in records}
        _require_older(copy, study, {record.cube_id for record in earlier.values()} - known)

        # First, so that neither a full disk nor a cancellation keeps a withdrawn volunteer.
        erased = copy.registry.keep_only_volunteers(study.registry.volunteer_ids())
        purge(copy)
        new = [record for record in records if not copy.cube_path(record.cube_id).exists()]
        sources = (study.cube_path(record.cube_id) for record in new)
        require_free_space(copy.folder, sum(path.stat().st_size for path in sources if path.exists()))
        copied = []

        def copy_cube(record: CubeRecord) -> None:
            dest = copy.cube_path(record.cube_id)
            if not dest.exists() or (reread and sha256_of(dest) != record.sha256):
                require_intact(study, record)
                _copy_file(study.cube_path(record.cube_id), dest, record.sha256)
                copied.append(record)

        problems = problems_of_each(copy_cube, records, monitor, "Backing up")
        _copy_other_files(study, copy)
        # A relabelled cube whose new file could not be copied keeps its old one.
        kept = [earlier[r.slot] for r in new if r.slot in earlier and not copy.cube_path(r.cube_id).exists()]
        with replacing(copy.registry.path) as temporary:
            study.registry.copy_to(temporary)
            Registry(temporary).restore_files(kept)
        delete_cubes(copy, unwanted - {record.cube_id for record in kept})
        erase_stale_caches(copy)
        if study.writable:
            study.registry.note_backup(
                f"{len(copied)} cubes copied to {copy.folder}; {len(problems)} problems"
            )
    return Backup(copy.folder, len(records), len(copied), erased, (*recovery.problems, *problems))


def _open_copy(study: StudyFolder, folder: Path) -> StudyFolder:
    if folder.is_relative_to(study.folder) or study.folder.is_relative_to(folder):
        raise InputError(f"{folder} and the study lie one inside the other. Name a folder on another disk.")
    if not (folder / REGISTRY_NAME).exists():
        return StudyFolder.create(folder, study.registry.study_id())
    copy = StudyFolder.open(folder)
    if copy.registry.study_id() != study.registry.study_id():
        raise InputError(f"{folder} holds another study. Name a new folder, or this study's backup.")
    return copy


def _require_older(copy: StudyFolder, study: StudyFolder, only_in_copy: set[str]) -> None:
    if only_in_copy or not study.registry.history() >= copy.registry.history():
        what = f"{len(only_in_copy)} cubes" if only_in_copy else "changes"
        raise InputError(
            f"{copy.folder} holds {what} that {study.folder} lacks, and a backup would lose them. "
            "Check the order of the two folders (the study comes first), or back up to a new folder."
        )


def _copy_other_files(study: StudyFolder, copy: StudyFolder) -> None:
    """The calibrations, and the rig file with the tables that it names."""
    with disk_errors(study.folder):
        sources = list(study.calibrations_folder.glob("*"))
        if study.rig_file.exists():
            rig = study.rig_file.read_text("utf-8", errors="replace")
            sources += [study.rig_file, *(path for path in study.folder.glob("*.csv") if path.name in rig)]
        for source in sources:
            dest = copy.folder / source.relative_to(study.folder)
            sha256 = sha256_of(source)
            if not dest.exists() or sha256_of(dest) != sha256:
                _copy_file(source, dest, sha256)


def _copy_file(source: Path, dest: Path, sha256: str) -> None:
    with replacing(dest) as temporary:
        shutil.copyfile(source, temporary)
        if sha256_of(temporary) != sha256:
            raise StorageError(f"The copy of {source} in {dest.parent} did not read back. Check that disk.")
