"""Opening a study as every front end does: with whatever a crash left behind stored and judged."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from palmlab.core.errors import BusyError, Remedy, StorageError
from palmlab.storage.database import examine
from palmlab.study.exports import retention_problem
from palmlab.study.folder import StudyFolder
from palmlab.study.kept_files import damaged_file, edited_rig_files
from palmlab.study.lock import Recovery, holding


def open_study(folder: Path, *, strays_allowed: bool = False) -> tuple[StudyFolder, Recovery]:
    """Open a study, and return it with what `recovered` did and what else the user must know.

    A study that is read-only, or that a running palmlab holds, is left as it is. Raise as `StudyFolder.open`
    and `require_no_strays` do; `strays_allowed` is for work that takes care of such cubes itself.
    """
    study, recovery = StudyFolder.open(folder), Recovery()
    if study.writable and needs_recovery(study):
        try:
            with recovered(study) as recovery:
                pass
        except BusyError:
            pass
        except StorageError as error:
            recovery = Recovery(problems=(str(error),))
    elif fault := examine(study.registry.path)[1]:
        recovery = Recovery(problems=(fault,))
    if not strays_allowed:
        require_no_strays(study)
    return study, Recovery(recovery.cubes, (*recovery.problems, *reminders(study)))


def needs_recovery(study: StudyFolder) -> bool:
    """Return whether a crash, or a registry that was put back, has left work for the next holder."""
    erasures, (in_step, fault) = study.registry.erasures, examine(study.registry.path)
    return bool(
        study.spools()
        or study.registry.unjudged()
        or fault
        or (study.marked_id() and not in_step)  # A version 1 registry is left until it is changed.
        or study.marked_erasures() - erasures.names()
        or (study.marked_id() and erasures.names() - study.marked_erasures())
        or (study.marked_erasures() and not erasures.all_purged())
    )


def require_no_strays(study: StudyFolder) -> None:
    """Raise `StorageError` if the study holds a cube that its registry does not know."""
    remedy = Remedy.REBUILD if study.writable else "Copy the study to a writable disk, and rebuild it there."
    if strays := study.strays():
        more = f", and {len(strays) - 1:,} more are not" * (len(strays) > 1)
        raise StorageError(
            f"{strays[0]} is not in the registry{more}, so any result would leave it out.", remedy
        )


def reminders(study: StudyFolder) -> list[str]:
    """Return what whoever opens the study must be told each time."""
    known = study.registry.files()
    edited = [
        f"{path} has changed since it was last used."
        for path in edited_rig_files(study)
        if path.name in known
    ]
    if study.rig_file.name in known and not study.rig_file.exists():
        edited.append(str(damaged_file(study, study.rig_file.name)))
    unfinished = study.marked_erasures() - study.registry.erasures.names()
    return [
        *filter(None, [retention_problem(study)]),
        *edited,
        *["An erasure is unfinished."] * bool(unfinished),
    ]


@contextmanager
def recovered(study: StudyFolder) -> Iterator[Recovery]:
    """Hold the study, with every spool stored and every unjudged cube judged again, and yield the outcome.

    A cube that still cannot be judged is one of its problems. Raise `BusyError` if the study is in use.
    """
    with holding(study) as stored:
        cubes, problems = {record.slot: record for record in stored.cubes}, list(stored.problems)
        with study.turn:
            for record in study.registry.unjudged():
                from palmlab.analysis.judging import judge_again  # Slow to load, and seldom needed.

                judged = judge_again(study, record)
                if judged.verdict == "unjudged":
                    problems.append(f"{judged.title} is kept, but left out for now. {judged.reason}")
                else:
                    cubes[judged.slot] = judged
        yield Recovery(tuple(cubes.values()), tuple(problems))
