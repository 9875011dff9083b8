"""A record of every byte on the wires, to attach to a bug report. It holds no image and no volunteer."""

import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from palmlab.core.errors import InputError
from palmlab.core.version import __version__
from palmlab.storage.atomic import disk_errors
from palmlab_drivers.transports.wire import Record


@contextmanager
def transcribing(path: Path | None) -> Iterator[Record | None]:
    """Give a function that adds a line to `path`. Raise `InputError` if that is any other kind of file."""
    if path is None:
        yield None
        return
    with disk_errors(path):
        if path.is_file():
            with path.open("rb") as earlier:
                if not re.match(rb"palmlab \S+, Python |$", earlier.readline(200)):
                    raise InputError(f"{path} exists, and is not a transcript.", "Name a new file.")
        file = path.open("ab", buffering=0)

    def record(line: str) -> None:
        with suppress(OSError):  # A full disk must not keep the lamps from being switched off.
            file.write(f"{line}\n".encode())

    with file:
        record(f"palmlab {__version__}, Python {platform.python_version()}, {platform.platform()}")
        yield record
