"""Verifying cube files against the checksums in the registry."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from palmlab.core.cores import core_count
from palmlab.core.errors import PalmlabError, StorageError
from palmlab.core.monitor import Monitor
from palmlab.core.records import CubeRecord
from palmlab.storage.atomic import sha256_of
from palmlab.study.folder import StudyFolder

_RESTORE = "Copy it back from a backup."


def require_intact(study: StudyFolder, record: CubeRecord) -> None:
    """Raise `StorageError` if the cube's file is missing, or differs from what was stored."""
    path = study.cube_path(record.cube_id)
    if not path.exists():
        raise StorageError(f"{path} ({record.title}) is missing.", _RESTORE)
    if sha256_of(path) != record.sha256:
        raise StorageError(f"{path} ({record.title}) is damaged: its checksum differs.", _RESTORE)


def problems_of_each(
    work: Callable[[CubeRecord], None], records: Sequence[CubeRecord], monitor: Monitor, stage: str
) -> list[str]:
    """Do `work` on every cube, and return the messages of its errors: one bad cube stops no other.

    Hashing and copying release the interpreter, so threads use every core. Raise `Cancelled` on a cancel.
    """

    def attempt(batch: Sequence[CubeRecord]) -> list[str]:
        problems = []
        for record in batch:
            monitor.check()
            try:
                work(record)
            except PalmlabError as error:
                problems.append(str(error))
        return problems

    size = max(len(records) // 500, 1)
    problems = []
    with ThreadPoolExecutor(min(core_count(), 8)) as pool:
        batches = [records[start : start + size] for start in range(0, len(records), size)]
        for done, found in enumerate(pool.map(attempt, batches), 1):
            problems += found
            monitor.report(stage, min(done * size, len(records)), len(records))
    return problems
