"""Opening a study as every front end does: with whatever a crash left behind stored and judged."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from palmlab.core.errors import BusyError, StorageError
from palmlab.study.folder import StudyFolder
from palmlab.study.lock import Recovery, holding


def open_study(folder: Path) -> tuple[StudyFolder, Recovery]:
    """Open a study, and return it with what `recovered` did. Raise `InputError` if the folder holds none.

    A study that is read-only, or that a running palmlab holds, is left as it is.
    """
    study = StudyFolder.open(folder)
    if study.writable and (study.spools() or study.registry.unjudged()):
        with suppress(BusyError, StorageError), recovered(study) as recovery:
            return study, recovery
    return study, Recovery()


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
