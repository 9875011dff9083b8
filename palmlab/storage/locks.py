"""File locks that give a study or a rig to one process, and name it to any other."""

import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

from filelock import FileLock, Timeout

from palmlab.core.errors import BusyError
from palmlab.storage.atomic import disk_errors
from palmlab.storage.audit import login


@contextmanager
def hold(path: Path, what: str) -> Iterator[None]:
    """Lock `path` for the block. Raise `BusyError`, naming `what` and its holder, if it is locked.

    The system releases the lock when its process dies, so a crash leaves none behind.
    """
    # Windows will not let anybody read a locked file, so the holder's name lies beside it.
    holder_path = path.with_name(path.name + ".holder")
    lock = FileLock(path, blocking=False, thread_local=False)
    with disk_errors(path):
        try:
            lock.acquire()
        except Timeout:
            holder = "another palmlab"
            with suppress(OSError):
                holder = holder_path.read_text("utf-8", errors="replace") or holder
            raise BusyError(
                f"{what[:1].upper()}{what[1:]} is in use by {holder}. Close that one first."
            ) from None
    try:
        with suppress(OSError):  # A full disk must not keep anybody from making room.
            holder_path.write_text(_this_process(), "utf-8")
        yield
    finally:
        with suppress(OSError):
            holder_path.unlink()
        lock.release()


def _this_process() -> str:
    user, since = login(), f"{datetime.now():%d %b %H:%M}"
    return f"palmlab (process {os.getpid()}, user {user} on {platform.node()}, since {since})"
