"""Folders for the temporary files of running analyses. Each is locked for as long as it is in use."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from palmlab.core.errors import BusyError
from palmlab.storage.atomic import PRIVATE_FOLDER, disk_errors, remove_tree
from palmlab.storage.locks import hold
from palmlab.study.folder import StudyFolder, new_cube_id


@contextmanager
def scratch_space(study: StudyFolder) -> Iterator[Path]:
    """Yield an empty, private folder, and delete it afterwards. Raise `StorageError` if it cannot be made.

    It lies in the study, where a withdrawal reaches what a crash leaves, unless the study is read-only.
    """
    if not study.writable:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
            yield Path(name)
        return
    folder = study.scratch_folder / new_cube_id()
    with _locked(folder):  # Before the folder exists, so that it never looks abandoned.
        with disk_errors(folder):
            folder.mkdir(PRIVATE_FOLDER, parents=True)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def erase_abandoned_scratch(study: StudyFolder) -> None:
    """Delete the scratch folders that no running process holds. Raise `StorageError` if one stays."""
    for folder in list(filter(Path.is_dir, study.scratch_folder.glob("*"))):
        with suppress(BusyError), _locked(folder), disk_errors(folder), suppress(FileNotFoundError):
            remove_tree(folder)


def empty_running_scratch(study: StudyFolder) -> list[str]:
    """Delete the files of running analyses, but not their folders. Return those that would not go."""
    for path in list(study.scratch_folder.glob("*/*")):
        shutil.rmtree(path, ignore_errors=True)
        with suppress(OSError):  # Windows keeps a file that is open.
            path.unlink()
    return [str(path) for path in study.scratch_folder.glob("*/*")]


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    lock = folder.with_suffix(".lock")
    try:
        with hold(lock, "The scratch folder"):
            yield
    finally:
        if not folder.exists():
            with suppress(OSError):
                lock.unlink()
