"""Opening a study as every front end does: with whatever a crash left behind stored and judged."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from palmlab.core.errors import BusyError, StorageError
from palmlab.study.folder import StudyFolder
from palmlab.study.lock import Recovery, holding


def open_study(folder: Path) -> tuple[StudyFolder, Recovery]:
    """Open for reading. Spools are finished first, unless they belong to a palmlab that is running."""
    study = StudyFolder.open(folder)
    if study.spools():
        with suppress(BusyError, StorageError), recovered(study) as recovery:
            return study, recovery
    return study, Recovery()


@contextmanager
def recovered(study: StudyFolder) -> Iterator[Recovery]:
    """Hold the study, with every spool stored and judged."""
    with holding(study) as recovery:
        yield recovery
