"""Holding a study for changes, which begins with finishing whatever a crash left behind."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from palmlab.core.errors import PalmlabError, StorageError
from palmlab.core.records import CubeRecord
from palmlab.storage.database import examine, transaction
from palmlab.study.erasing import finish_erasures
from palmlab.study.folder import StudyFolder


@dataclass(frozen=True)
class Recovery:
    """The cubes that were stored or judged on taking hold of a study, and what could not be."""

    cubes: tuple[CubeRecord, ...] = ()
    problems: tuple[str, ...] = ()  # Such as spools that could not be finished, and are kept.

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
    with locked(study) as first:
        with study.turn:
            recovery = recover(study) if first else Recovery()
        yield recovery


@contextmanager
def changing(study: StudyFolder) -> Iterator[Recovery]:
    """Hold the study, and keep this process's other threads from changing its cube files."""
    with holding(study) as recovery, study.turn:
        yield recovery


@contextmanager
def locked(study: StudyFolder) -> Iterator[bool]:
    """Hold the study as `holding` does, but recover nothing. Yield whether this is its first holder."""
    from palmlab.storage.locks import hold

    with study.turn:
        first = study.holders == 0
        if first:
            study.held.enter_context(hold(study.folder / "study.lock", f"The study {study.folder}"))
        study.holders += 1
    try:
        yield first
    finally:
        with study.turn:
            study.holders -= 1
            if study.holders == 0:
                study.held.close()


def recover(study: StudyFolder) -> Recovery:
    """Finish erasures, mend or migrate the registry's files, and store spools. The caller holds the study."""
    in_step, fault = examine(study.registry.path)
    cubes, problems = [], [f"{fault} Nothing was lost."] if fault else []
    study.make_folders()
    study.mark_id(study.registry.study_id())
    try:
        finish_erasures(study)
        if not in_step:
            with transaction(study.registry.path):
                pass
    except StorageError as error:  # A full disk must keep nobody from a backup, or from making room.
        if study.marked_erasures() - study.registry.erasures.names():
            raise StorageError(f"An erasure was begun, and cannot be finished. {error}") from error
        problems.append(str(error))
    for spool in study.spools():
        from palmlab.study.commit import finish_spool  # Slow to load, and seldom needed.

        try:
            if record := finish_spool(study, spool):
                cubes.append(record)
        except PalmlabError as error:
            problems.append(f"The unfinished capture {spool} is kept, but could not be stored. {error}")
    return Recovery(tuple(cubes), tuple(problems))
