"""Copying a file so that damage never spreads: the copy is named only once both ends are verified."""

import ctypes
import hashlib
import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from isal.isal_zlib import crc32

from palmlab.core.errors import StorageError
from palmlab.storage.atomic import (
    BLOCK_BYTES,
    disk_errors,
    open_private,
    remove,
    rename,
    replacing,
    sha256_of,
    write_all,
)

_MANY_FILES = 256
Conversion = Callable[[Any, Any], None]  # From a reader to a writer. It raises `ValueError` for bad input.


class BadSourceError(StorageError):
    """The file to be copied is missing, unreadable, or not what it should be. Nothing was replaced."""


def copy_file(source: str, dest: str, sha256: str, *, sync: bool = True) -> None:
    """Copy a file that must have this checksum, privately, and read the copy back.

    Without `sync`, call `sync_disk` afterwards. Raise `BadSourceError`, or `StorageError` for the copy.
    """
    with closing(_Reader(source)) as reader, _becoming(dest, sync) as temporary:
        crc = 0
        with io.FileIO(temporary, "w+", opener=open_private) as file:
            while block := reader.read(BLOCK_BYTES):
                crc = crc32(block, crc)
                write_all(file, block)
            reader.require(sha256)
            file.seek(0)
            read_back = 0
            while block := file.read(BLOCK_BYTES):
                read_back = crc32(block, read_back)
        if read_back != crc:
            raise _unlike(dest)


def convert_file(
    source: str, dest: str, conversion: Conversion, *, read: str = "", written: str = "", sync: bool = True
) -> str:
    """As `copy_file`, through a conversion, and return the SHA-256 of the result.

    `read` and `written` are the checksums, where known, that the source and the result must have.
    """
    with closing(_Reader(source)) as reader, _becoming(dest, sync) as temporary:
        with closing(_Writer(temporary)) as writer:
            try:
                conversion(reader, writer)
            except ValueError as error:
                raise BadSourceError(f"{source} is damaged.") from error
        if writer.failure:
            raise writer.failure
        reader.require(read)
        if written not in ("", sha256 := writer.digest.hexdigest()):
            raise BadSourceError(f"{source} is not the file that the registry records.")
        if sha256_of(temporary) != sha256:
            raise _unlike(dest)
    return sha256


def worth_one_sync(files: int) -> bool:
    """Return whether this many files are better copied without `sync`, and flushed by `sync_disk`."""
    return sys.platform == "linux" and files > _MANY_FILES


def sync_disk(folder: Path) -> None:
    """Flush the disk that holds `folder`: far quicker than many small files one by one. Linux only."""
    with disk_errors(folder):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            if ctypes.CDLL(None, use_errno=True).syncfs(descriptor):
                raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        finally:
            os.close(descriptor)


class _Reader:
    """Hashes what it reads. A fault ends the file early, and `require` raises it."""

    def __init__(self, path: str) -> None:
        self._path, self._digest, self._failed = path, hashlib.sha256(), False
        try:
            self._file = io.FileIO(path)
        except OSError as error:
            raise BadSourceError(f"{path} is missing, or cannot be read.") from error

    def close(self) -> None:
        self._file.close()

    def read(self, size: int) -> bytes:
        try:
            block = self._file.read(size)
        except OSError:
            self._failed, block = True, b""
        self._digest.update(block)
        return block

    def require(self, sha256: str) -> None:
        if self._failed or sha256 not in ("", self._digest.hexdigest()):
            raise BadSourceError(f"{self._path} is damaged.")


class _Writer:
    """Hashes what it writes, and keeps a failure from the conversion, which might swallow it."""

    def __init__(self, path: str) -> None:
        self._file = io.FileIO(path, "w", opener=open_private)
        self.digest = hashlib.sha256()
        self.failure: OSError | None = None

    def close(self) -> None:
        self._file.close()

    def write(self, block: bytes) -> int:
        self.digest.update(block)
        try:
            write_all(self._file, block)
        except OSError as error:
            self.failure = self.failure or error
        return len(block)

    def flush(self) -> None:
        """Nothing is buffered."""


@contextmanager
def _becoming(dest: str, sync: bool) -> Iterator[str]:
    if sync:
        with replacing(Path(dest)) as path:
            yield str(path)
        return
    temporary = f"{dest}.00000000.tmp"  # Text, because making a Path takes as long as copying a small cube.
    with disk_errors(dest):
        try:
            yield temporary
            rename(temporary, dest)
        except BaseException:
            with suppress(OSError):
                remove(Path(temporary))
            raise


def _unlike(dest: str) -> StorageError:
    return StorageError(f"{dest} did not read back as it was written.", "Check that disk.")
