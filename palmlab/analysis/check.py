"""Checking that a study holds every cube that its registry lists, bit for bit and judged."""

from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial

from palmlab.analysis.opening import recovered
from palmlab.core.monitor import Monitor
from palmlab.core.records import CubeRecord
from palmlab.study.checksums import problems_of_each, require_intact
from palmlab.study.folder import StudyFolder
from palmlab.study.lock import Recovery


@dataclass(frozen=True)
class CheckResult:
    """How many cubes were verified, those that were stored or judged on the way, and what is wrong."""

    cubes: int
    recovered: tuple[CubeRecord, ...]
    problems: tuple[str, ...]


def check_study(study: StudyFolder, monitor: Monitor) -> CheckResult:
    """Store leftover spools and judge unjudged cubes, then verify every checksum. Change nothing else.

    A read-only study is only verified. Raise `BusyError` if another process holds the study.
    """
    with recovered(study) if study.writable else nullcontext(_unfinished(study)) as recovery, study.turn:
        faults = study.registry.damage()
        problems = [f"The registry is damaged: {fault}. Restore it from a backup." for fault in faults]
        records = study.registry.cubes()
        problems += problems_of_each(partial(require_intact, study), records, monitor, "Verifying cubes")
        listed = {study.cube_path(record.cube_id) for record in records}
        problems += [
            f"{path} is not in the registry. If this is a backup that was cut short, back up "
            "again. Otherwise move the file out of the study, and import it if it belongs here."
            for path in sorted(set(study.cubes_folder.glob("*.h5")) - listed)
        ]
    return CheckResult(len(records), recovery.cubes, (*recovery.problems, *problems))


def _unfinished(study: StudyFolder) -> Recovery:
    advice = "is an unfinished capture. Copy the study to a writable disk, and check it there."
    left = [*study.spools(), *(record.title for record in study.registry.unjudged())]
    return Recovery(problems=tuple(f"{capture} {advice}" for capture in left))
