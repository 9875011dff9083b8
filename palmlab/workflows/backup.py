"""A verified, incremental copy that opens as a study."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from palmlab.core.errors import InputError, StorageError
from palmlab.core.monitor import Monitor
from palmlab.core.records import CubeRecord
from palmlab.storage.atomic import disk_errors, replacing, require_free_space, sha256_of
from palmlab.workflows.checking import problems_of_each, require_intact
from palmlab.workflows.holding import changing, delete_cubes, erase_stale_caches
from palmlab.workflows.study import REGISTRY_NAME, Study


@dataclass(frozen=True)
class Backup:
    folder: Path
    cubes: int
    copied: int
    erased: int
    problems: tuple[str, ...]


def back_up(study: Study, folder: Path, monitor: Monitor, *, reread: bool = True) -> Backup:
    """Copy what is new, and erase what was withdrawn. A damaged cube never replaces a good copy.

    Each new copy is read back. So is each older one, unless `reread` is false.
    """
    with changing(study) as recovery:
        copy = _open_copy(study, Path(folder).expanduser().resolve())
        with changing(copy):
            records, unwanted = study.registry.cubes(), set(study.registry.unwanted(purged_too=True))
            theirs = {record.cube_id for record in copy.registry.cubes()}
            if only_there := theirs - unwanted - {record.cube_id for record in records}:
                raise InputError(
                    f"{copy.folder} holds {len(only_there)} cubes that {study.folder} lacks, so "
                    "it is newer or "
                    "was used as a study. Back up to a new folder."
                )
            new = [record for record in records if not copy.cube_path(record.cube_id).exists()]
            require_free_space(copy.folder, sum(_size(study.cube_path(record.cube_id)) for record in new))
            copied = []

            def copy_cube(record: CubeRecord) -> None:
                dest = copy.cube_path(record.cube_id)
                if not dest.exists() or (reread and sha256_of(dest) != record.sha256):
                    require_intact(study, record)
                    _copy_file(study.cube_path(record.cube_id), dest, record.sha256)
                    copied.append(record)

            problems = problems_of_each(copy_cube, records, monitor, "Backing up")
            _copy_other_files(study, copy)
            with replacing(copy.registry.path) as temporary:
                study.registry.copy_to(temporary)
            delete_cubes(copy, unwanted)
            erase_stale_caches(copy)
        study.registry.note(
            "backup", f"{len(copied)} cubes copied to {copy.folder}; {len(problems)} problems"
        )
    return Backup(
        copy.folder, len(records), len(copied), len(theirs & unwanted), (*recovery.problems, *problems)
    )


def _open_copy(study: Study, folder: Path) -> Study:
    if folder.is_relative_to(study.folder) or study.folder.is_relative_to(folder):
        raise InputError(f"{folder} and the study lie one inside the other. Name a folder on another disk.")
    if not (folder / REGISTRY_NAME).exists():
        return Study.create(folder, study.registry.study_id())
    copy = Study.open(folder)
    if copy.registry.study_id() != study.registry.study_id():
        raise InputError(f"{folder} holds another study. Name a new folder, or this study's backup.")
    if set(copy.registry.unwanted(purged_too=True)) & {record.cube_id for record in study.registry.cubes()}:
        raise InputError(
            f"Cubes that were withdrawn or relabelled in {folder} are still in {study.folder}, which must be "
            "the older of the two. Make the same changes there, and back up to a new folder."
        )
    return copy


def _copy_other_files(study: Study, copy: Study) -> None:
    """The rig file with its tables, and the calibrations, which never change once written."""
    with disk_errors(study.folder):
        loose = [path for path in study.folder.iterdir() if path.suffix in (".toml", ".csv")]
        for source in [*loose, *study.calibrations_folder.iterdir()]:
            dest = copy.folder / source.relative_to(study.folder)
            sha256 = sha256_of(source)
            if not dest.exists() or sha256_of(dest) != sha256:
                _copy_file(source, dest, sha256)


def _copy_file(source: Path, dest: Path, sha256: str) -> None:
    with replacing(dest) as temporary:
        shutil.copyfile(source, temporary)
        if sha256_of(temporary) != sha256:
            raise StorageError(f"The copy of {source} in {dest.parent} did not read back. Check that disk.")


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
