"""Holding a study for changes, which begins with finishing whatever a crash left behind."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from palmlab.core.errors import PalmlabError
from palmlab.core.records import CubeRecord
from palmlab.storage.atomic import disk_errors
from palmlab.study.folder import StudyFolder


@dataclass(frozen=True)
class Recovery:
    """The cubes that were stored or judged on taking hold of a study, and what could not be."""

    cubes: tuple[CubeRecord, ...] = ()
    problems: tuple[str, ...] = ()  # Spools that could not be finished, and are kept.

    @property
    def announcements(self) -> list[str]:
        """A line for the user about each cube and each problem."""
        return [*map(announce_recovery, self.cubes), *self.problems]


def announce_recovery(cube: CubeRecord) -> str:
    """Return the line that tells the user of a recovered cube."""
    return f"Recovered an unfinished capture of {cube.title}: {cube.status}. {cube.reason}".rstrip()


@contextmanager
def holding(study: StudyFolder) -> Iterator[Recovery]:
    """Keep other processes from changing the study. Raise `BusyError` if one holds it already.

    It may be nested, and entered from several threads. The first holder stores leftover spools
    as unjudged cubes, and is told of them.
    """
    from palmlab.storage.locks import hold

    with study.turn:
        first = study.holders == 0
        if first:
            study.held.enter_context(hold(study.folder / "study.lock", f"The study {study.folder}"))
        study.holders += 1
    try:
        with study.turn:
            recovery = _recover(study) if first else Recovery()
        yield recovery
    finally:
        with study.turn:
            study.holders -= 1
            if study.holders == 0:
                study.held.close()


@contextmanager
def changing(study: StudyFolder) -> Iterator[Recovery]:
    """Hold the study, and keep this process's other threads from changing its cube files."""
    with holding(study) as recovery, study.turn:
        yield recovery


def purge(study: StudyFolder) -> None:
    """Delete unwanted cube files, what the caches hold of them, and the scratch folders that crashes left."""
    from palmlab.study.scratch import erase_abandoned_scratch

    with study.turn:
        if unwanted := set(study.registry.unwanted()):
            delete_cubes(study, unwanted)
            erase_stale_caches(study)
            study.registry.mark_purged()
        erase_abandoned_scratch(study)


def delete_cubes(study: StudyFolder, cube_ids: set[str]) -> None:
    """Delete these cubes' files, and any half-written copies of them."""
    with disk_errors(study.cubes_folder):
        for name in [path.name for path in study.cubes_folder.iterdir()]:
            if name.partition(".")[0] in cube_ids:
                (study.cubes_folder / name).unlink()


def erase_stale_caches(study: StudyFolder) -> None:
    """Overwrite what the caches hold of cubes that are no longer registered."""
    from palmlab.storage.slot_file import erase_all_but

    erase_all_but(study.cache_folder, study.registry.slots())


def _recover(study: StudyFolder) -> Recovery:
    study.make_folders()
    purge(study)
    cubes, problems = [], []
    for spool in study.spools():
        from palmlab.study.commit import finish_spool  # Slow to load, and seldom needed.

        try:
            if record := finish_spool(study, spool):
                cubes.append(record)
        except PalmlabError as error:
            problems.append(f"The unfinished capture {spool} is kept, but could not be stored. {error}")
    return Recovery(tuple(cubes), tuple(problems))
