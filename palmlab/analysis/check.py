"""Checking that a study holds all that its registry lists, bit for bit and judged; and mending it."""

from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING

from palmlab.analysis.opening import recovered
from palmlab.core.errors import Remedy, StorageError
from palmlab.core.monitor import Monitor
from palmlab.core.records import CubeRecord
from palmlab.core.words import counted
from palmlab.storage.atomic import disk_errors
from palmlab.storage.database import examine, forget_loaded
from palmlab.study.checksums import label_problems, problems_of_each, require_intact
from palmlab.study.erasing import purge
from palmlab.study.exports import retention_problem
from palmlab.study.folder import StudyFolder
from palmlab.study.kept_files import require_file_intact, survey
from palmlab.study.lock import Recovery, locked

if TYPE_CHECKING:
    from palmlab.study.rebuilding import Repairs

_MOST_CACHE_BYTES = 2**27


@dataclass(frozen=True)
class CheckResult:
    """How many cubes were verified, those that were stored or judged on the way, and what is wrong."""

    cubes: int
    recovered: tuple[CubeRecord, ...]
    problems: tuple[str, ...]


@dataclass(frozen=True)
class Mended:
    """A study after a rebuild or a restore: its cubes, what was put right, and what is still wrong."""

    folder: Path
    cubes: int
    repairs: tuple[str, ...]
    problems: tuple[str, ...]
    warnings: tuple[str, ...]


def check_study(study: StudyFolder, monitor: Monitor) -> CheckResult:
    """Finish what a crash left, then verify every file, and drop what is damaged from the cache.

    A read-only study is only verified. Raise `BusyError` if another process holds the study, and
    `StorageError` if its registry is damaged.
    """
    forget_loaded(study.registry.path)
    problems = list(
        filter(None, [examine(study.registry.path)[1]] if study.holders or not study.writable else [])
    )
    with recovered(study) if study.writable else nullcontext(_unfinished(study)) as recovery, study.turn:
        records, (files, unsound) = study.registry.cubes(), survey(study)
        problems += [*recovery.problems, *unsound.values(), *map(str, label_problems(study, monitor))]
        problems += problems_of_each(partial(require_intact, study), records, monitor, "Verifying cubes")
        untold = [name for name in files if name not in unsound]
        problems += problems_of_each(
            lambda name: require_file_intact(study, name, files[name]),
            untold,
            monitor,
            "Verifying other files",
        )
        if study.writable and study.marked_erasures():
            purge(study, thorough=True)
        problems += problems_of_each(_verify_cache, _some_caches(study), monitor, "Verifying the cache")
        problems += [f"{path} is not in the registry. {Remedy.REBUILD}" for path in study.strays()]
        problems += filter(None, [retention_problem(study)])
    return CheckResult(len(records), recovery.cubes, tuple(problems))


def rebuild(folder: Path, monitor: Monitor) -> Mended:
    """Make a study's registry again from what its folder holds, and check the result.

    Raise `InputError` if the folder holds no study, and `BusyError` if another process holds it.
    """
    from palmlab.study.rebuilding import Repairs, rebuild_registry

    study, repairs = StudyFolder.at(folder), Repairs()
    with locked(study):
        rebuild_registry(study, monitor, repairs)
        return _checked(study, monitor, repairs)


def restore(backup: Path, folder: Path, monitor: Monitor, identity: Path | None = None) -> Mended:
    """Make a study in a new folder from a backup, or mend that same study from it, and check the result.

    `identity` is the file with an encrypted backup's secret key. After an interruption, run it again.
    Raise `InputError` for a folder that holds anything else, or for a missing or wrong key.
    """
    from palmlab.study.rebuilding import Repairs, rebuild_registry
    from palmlab.study.restoring import restored_files

    repairs = Repairs()
    with restored_files(backup, folder, identity, monitor, repairs) as study:
        rebuild_registry(study, monitor, repairs)
        return _checked(study, monitor, repairs)


def _checked(study: StudyFolder, monitor: Monitor, repairs: "Repairs") -> Mended:
    result = check_study(study, monitor)
    problems = tuple(dict.fromkeys([*repairs.problems, *result.problems]))
    return Mended(study.folder, result.cubes, tuple(repairs.done), problems, tuple(repairs.warnings))


def _some_caches(study: StudyFolder) -> list[Path]:
    """A cache is larger than its cubes, and is verified whenever it is read. So a sample shows enough."""
    with disk_errors(study.cache_folder):
        sized = sorted((path.stat().st_size, path) for path in study.cache_folder.rglob("*.slots"))
    totals = accumulate(size for size, _ in sized)
    return [path for total, (_, path) in zip(totals, sized, strict=True) if total <= _MOST_CACHE_BYTES]


def _verify_cache(path: Path) -> None:
    from palmlab.storage.slot_file import drop_damaged

    if count := drop_damaged(path):
        raise StorageError(
            f"The cache {path} had {counted(count, 'damaged record')}.",
            "No result is affected, since such records are made again from the cubes. Check the disk.",
        )


def _unfinished(study: StudyFolder) -> Recovery:
    advice = "Copy the study to a writable disk, and check it there."
    left = [*study.spools(), *(record.title for record in study.registry.unjudged())]
    problems = [f"{capture} is an unfinished capture. {advice}" for capture in left]
    if study.marked_erasures() - study.registry.erasures.names():
        problems.append(f"An erasure is unfinished. {advice}")
    return Recovery(problems=tuple(problems))
