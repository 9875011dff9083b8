"""Is everything that the registry lists there, bit for bit?"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

from palmlab.core.cores import core_count
from palmlab.core.errors import PalmlabError, StorageError
from palmlab.core.monitor import Monitor
from palmlab.core.records import CubeRecord
from palmlab.storage.atomic import sha256_of
from palmlab.study.folder import StudyFolder
from palmlab.study.lock import Recovery, changing


@dataclass(frozen=True)
class CheckResult:
    cubes: int
    recovered: tuple[CubeRecord, ...]
    problems: tuple[str, ...]


def check_study(study: StudyFolder, monitor: Monitor) -> CheckResult:
    """Finish what spools are left, then verify every checksum. Nothing else is changed."""
    with ExitStack() as stack:
        if study.writable:
            recovery = stack.enter_context(changing(study))
        else:  # An archive on a read-only disk can still be verified.
            unfinished = "is an unfinished capture. Copy the study to a writable disk, and check it there."
            recovery = Recovery(problems=tuple(f"{spool} {unfinished}" for spool in study.spools()))
        damage = [
            f"The registry is damaged: {fault}. Restore it from a backup."
            for fault in study.registry.damage()
        ]
        records = study.registry.cubes()
        faults = problems_of_each(partial(require_intact, study), records, monitor, "Verifying cubes")
        listed = {study.cube_path(record.cube_id) for record in records}
        strays = [
            f"{path} is not in the registry. If this is a backup that was cut short, back up "
            "again. Otherwise move the file out of the study, and import it if it belongs here."
            for path in sorted(set(study.cubes_folder.glob("*.h5")) - listed)
        ]
    return CheckResult(len(records), recovery.cubes, (*recovery.problems, *damage, *faults, *strays))


def require_intact(study: StudyFolder, record: CubeRecord) -> None:
    path = study.cube_path(record.cube_id)
    if not path.exists():
        raise StorageError(f"{path} ({record.title}) is missing. Copy it back from a backup.")
    if sha256_of(path) != record.sha256:
        raise StorageError(
            f"{path} ({record.title}) is damaged: its checksum differs. Copy it back from a backup."
        )


def problems_of_each(
    work: Callable[[CubeRecord], None], records: Sequence[CubeRecord], monitor: Monitor, stage: str
) -> list[str]:
    """Hashing and copying release the interpreter, so threads use every core. One bad cube stops no other."""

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
