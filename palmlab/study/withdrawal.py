"""Erasing a volunteer."""

from dataclasses import dataclass

from palmlab.core.errors import PalmlabError
from palmlab.core.labels import subject_key
from palmlab.storage.atomic import disk_errors
from palmlab.study.folder import StudyFolder
from palmlab.study.lock import changing, purge
from palmlab.study.scratch import empty_running_scratch


@dataclass(frozen=True)
class Withdrawal:
    """How many cubes were erased, and the copies that the user must delete."""

    cubes: int
    out_of_reach: tuple[str, ...]  # Exports, spools too damaged to say whose they are, and files in use.


def withdraw(study: StudyFolder, subject: str) -> Withdrawal:
    """Erase a volunteer and all that the study holds of them. Raise `InputError` if they are not enrolled.

    What stays is a note that somebody withdrew, and their files' random names for the next backup to erase.
    No fitted model is ever stored, so there is none to erase.
    """
    with changing(study):
        study.registry.volunteer(subject)
        unreadable = erase_spools(study, subject)
        cubes, exports = study.registry.withdraw(subject)
        purge(study)
    return Withdrawal(cubes, (*exports, *unreadable, *empty_running_scratch(study)))


def erase_spools(study: StudyFolder, subject: str) -> list[str]:
    """Delete a volunteer's spools, and return those too damaged to say whose they are."""
    unreadable = []
    for path in study.spools():
        from palmlab.storage.spool import read_spool  # Slow to load, and seldom needed.

        try:
            with read_spool(path) as spool:
                info = spool.info
        except PalmlabError:
            unreadable.append(str(path))
            continue
        owners = [record.subject for record in study.registry.cubes(cube_id=info.source)]
        owners += [info.label.subject] if info.label else []
        if subject_key(subject) in map(subject_key, owners):
            with disk_errors(path):
                path.unlink()
    return unreadable
