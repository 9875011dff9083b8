"""A record of every byte on the wires, to attach to a bug report. It holds no image and no volunteer."""

import platform
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from palmlab.core.version import __version__
from palmlab.storage.atomic import disk_errors
from palmlab_drivers.transports.wire import Record


@contextmanager
def transcribing(path: Path | None) -> Iterator[Record | None]:
    """Give a function that adds a line to `path`."""
    if path is None:
        yield None
        return
    with disk_errors(path):
        file = path.open("ab", buffering=0)

    def record(line: str) -> None:
        with suppress(OSError):  # A full disk must not keep the lamps from being switched off.
            file.write(f"{line}\n".encode())

    with file:
        record(f"palmlab {__version__}, Python {platform.python_version()}, {platform.platform()}")
        yield record
