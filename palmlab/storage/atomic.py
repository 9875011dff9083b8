"""Writing a file so that it is either whole or absent, and saying why when the disk refuses."""

import errno
import hashlib
import io
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from palmlab.core.errors import Remedy, StorageError

Result = TypeVar("Result")
BLOCK_BYTES = 120 * 1024  # Small enough for the allocator to reuse, so that many small files read quickly.
PRIVATE_FILE = 0o600
PRIVATE_FOLDER = 0o700  # On Windows, Python turns exactly this mode into an owner-only access list.
# An antivirus or an indexer opens each new file, and until it lets go Windows and its network shares refuse
# to rename or delete the file, or its folder.
_HELD = (errno.EACCES, errno.EBUSY, errno.ENOTEMPTY)
_HELD_FOR_S = 5.0 if sys.platform == "win32" else 1.0
_FULL = "the disk is full. Free some space, then try again."
_GONE = "the disk failed or was disconnected. Check the drive and its cable, then try again."
_DENIED = (
    "access is denied. Close any program that has the file open, and check that you have "
    "permission and that the folder is not read-only."
)
_CAUSES = {
    errno.ENOSPC: _FULL,
    errno.EDQUOT: _FULL,
    errno.EFBIG: "the disk is full, or takes no file this large. Free some space or use another disk.",
    errno.EROFS: "the disk is read-only. Make it writable, or use another disk.",
    errno.EACCES: _DENIED,
    errno.EPERM: _DENIED,
    errno.ENOENT: "it or its folder does not exist. Check the name, and that the drive is still connected.",
    errno.EEXIST: "it exists already. Choose another name.",
    errno.EISDIR: "it is a folder. Name a file.",
    errno.ENOTDIR: "part of its path is a file, not a folder. Check the name.",
    errno.ENAMETOOLONG: "its name is too long. Use a shorter one.",
    errno.EIO: _GONE,
    errno.ENODEV: _GONE,
    errno.ENXIO: _GONE,
    errno.ESTALE: _GONE,
}


@contextmanager
def disk_errors(path: Path | str) -> Iterator[None]:
    """Turn an OSError into a StorageError that names `path`, the cause and the remedy."""
    try:
        yield
    except OSError as error:
        other = f"{error.strerror or error}. Check the file and its drive, then try again."
        raise StorageError(f"Cannot use {path}: {_CAUSES.get(error.errno or 0, other)}") from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a private, temporary sibling to write and close. It becomes `path` only if the block succeeds."""
    temporary = path.with_name(f"{path.name}.{os.urandom(4).hex()}.tmp")
    with disk_errors(path):
        try:
            temporary.touch(PRIVATE_FILE)
            yield temporary
            _patiently(lambda: _sync_file(temporary))
            rename(temporary, path)
        except BaseException:
            with suppress(OSError):
                remove(temporary)
            raise
        sync_folder(path.parent)


def rename(source: Path | str, target: Path | str) -> None:
    """Rename over any `target`, waiting while another program holds either. Raise `OSError` if it fails."""
    _patiently(lambda: os.replace(source, target))  # noqa: PTH105


def remove(path: Path) -> None:
    """Delete a file if it is there, waiting while another program holds it. Raise `OSError` if it stays."""
    _patiently(lambda: path.unlink(missing_ok=True))


def remove_tree(folder: Path) -> None:
    """As `remove`, for a folder and all that is in it."""
    _patiently(lambda: shutil.rmtree(folder) if folder.exists() else None)


def read_whole(path: Path) -> bytes:
    """Return a file's bytes, waiting while another program renames over it. Raise `OSError` if that fails."""
    return _patiently(path.read_bytes)


def _patiently(attempt: Callable[[], Result]) -> Result:
    deadline_s = time.monotonic() + _HELD_FOR_S
    while True:
        try:
            return attempt()
        except OSError as error:
            if error.errno not in _HELD or time.monotonic() > deadline_s:
                raise
        time.sleep(0.05)


def _sync_file(path: Path) -> None:
    with path.open("r+b") as file:  # Windows syncs only what is open for writing.
        os.fsync(file.fileno())


def write_all(file: io.FileIO, data: bytes | memoryview) -> None:
    """Write to an unbuffered file. A disk that is filling up takes a part, and fails at the next call."""
    left = memoryview(data)
    while left:
        left = left[io.FileIO.write(file, left) :]


def write_private(path: Path, content: bytes) -> None:
    """Replace a file as `replacing` does, in a folder that is made private if it is new."""
    with disk_errors(path):
        path.parent.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
    with replacing(path) as temporary:
        temporary.write_bytes(content)


def open_private(path: str, flags: int) -> int:
    """An `opener` for `open`, whose new files only their owner can read."""
    return os.open(path, flags, PRIVATE_FILE)


def refuse_to_replace(path: Path, overwrite: bool) -> None:
    """Raise `StorageError` if `path` exists and `overwrite` is false."""
    with disk_errors(path):
        if path.exists() and not overwrite:
            raise StorageError(f"{path} exists already.", Remedy.ALLOW_OVERWRITE)


def sync_folder(folder: Path) -> None:
    """Make a new name last through a power cut. Windows cannot open a folder, and journals names."""
    if sys.platform != "win32":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # Network shares sync files only.
                raise
        finally:
            os.close(descriptor)


def sha256_of(path: Path | str) -> str:
    """Return a file's SHA-256 in hex. Raise `StorageError` if it cannot be read."""
    digest = hashlib.sha256()
    with disk_errors(path), io.FileIO(path) as file:
        while block := file.read(BLOCK_BYTES):
            digest.update(block)
    return digest.hexdigest()


def require_free_space(folder: Path, needed_bytes: int) -> None:
    """Raise `StorageError` unless the folder's disk has this much room."""
    with disk_errors(folder):
        free_bytes = shutil.disk_usage(folder).free
    if free_bytes < needed_bytes:
        raise StorageError(
            f"The disk that holds {folder} is too full: {needed_bytes / 1e6:,.1f} MB of space is needed "
            f"and {free_bytes / 1e6:,.1f} MB is free. Free some space, then try again."
        )
