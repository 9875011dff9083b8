"""Verifying a study's files against the checksums in its registry."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from palmlab.core.cores import core_count
from palmlab.core.errors import PalmlabError, Remedy, StorageError
from palmlab.core.labels import Label
from palmlab.core.monitor import Monitor
from palmlab.core.records import CubeRecord
from palmlab.storage.atomic import sha256_of
from palmlab.study.folder import StudyFolder

Item = TypeVar("Item")


def is_intact(path: Path | str, sha256: str) -> bool:
    """Return whether a file can be read, and has this checksum."""
    try:
        return sha256_of(path) == sha256
    except StorageError:
        return False


def damaged(path: Path, title: str = "") -> StorageError:
    """Return the error for a file that is not intact."""
    fault = "is damaged: its checksum differs, or it cannot be read" if path.exists() else "is missing"
    return StorageError(f"{path}{title and f' ({title})'} {fault}.", Remedy.RESTORE)


def require_intact(study: StudyFolder, record: CubeRecord) -> None:
    """Raise `StorageError` if the cube's file is missing, or differs from what was stored."""
    if not is_intact(f"{study.cubes_folder}/{record.cube_id}.h5", record.sha256):  # Making a Path is slow.
        raise damaged(study.cube_path(record.cube_id), record.title)


def mislabelled(study: StudyFolder, monitor: Monitor) -> dict[CubeRecord, Label]:
    """Return the cubes whose own label is not the registry's, with their own.

    Only a registry that began as version 1, with no checksum, can have any. It is compared until it has none.
    """
    if study.registry.labels_compared():
        return {}
    from palmlab.storage.cube_file import CubeFile

    records, found, all_read = study.registry.cubes(), {}, True
    for done, record in enumerate(records):
        monitor.report("Comparing labels", done, len(records))
        try:
            with CubeFile(study.cube_path(record.cube_id)) as cube:
                label = cube.info.label
            if label and label.key != record.label.key:
                require_intact(study, record)
                found[record] = label
        except PalmlabError:
            all_read = False
    if all_read and not found and study.writable:
        study.registry.mark_labels_compared()
    return found


def label_problems(study: StudyFolder, monitor: Monitor) -> list[StorageError]:
    """Return an error for each cube that `mislabelled` finds."""
    return [
        StorageError(f"The registry calls cube {r.cube_id} {r.title}, and its file does not.", Remedy.REBUILD)
        for r in mislabelled(study, monitor)
    ]


def problems_of_each(
    work: Callable[[Item], object], items: Sequence[Item], monitor: Monitor, stage: str
) -> list[str]:
    """Do `work` on every item, and return the messages of its errors: one bad file stops no other.

    Hashing and copying release the interpreter, so threads use every core. Raise `Cancelled` on a cancel.
    """

    def attempt(batch: Sequence[Item]) -> list[str]:
        problems = []
        for item in batch:
            monitor.check()
            try:
                work(item)
            except PalmlabError as error:
                problems.append(str(error))
        return problems

    size = max(len(items) // 500, 1)
    problems = []
    with ThreadPoolExecutor(min(core_count(), 8)) as pool:
        batches = [items[start : start + size] for start in range(0, len(items), size)]
        for done, found in enumerate(pool.map(attempt, batches), 1):
            problems += found
            monitor.report(stage, min(done * size, len(items)), len(items))
    return problems
