"""A small, versioned JSON file whose first line is the SHA-256 of the rest."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from palmlab.core.limits import check_version
from palmlab.storage.atomic import read_whole, replacing


def write_sealed(path: Path, version: int, content: dict[str, Any]) -> None:
    """Replace the file. Raise `StorageError` if the disk fails."""
    text = json.dumps({"version": version, **content}).encode()
    with replacing(path) as temporary:
        temporary.write_bytes(hashlib.sha256(text).hexdigest().encode() + b"\n" + text)


def read_sealed(path: Path, version: int) -> dict[str, Any] | None:
    """Return the content, or None if the file is missing or damaged. Raise `InputError` if it is newer."""
    with suppress(OSError):
        checksum, _, text = read_whole(path).partition(b"\n")
        if hashlib.sha256(text).hexdigest().encode() == checksum:
            content: dict[str, Any] = json.loads(text)
            check_version(path, content["version"], version)
            return content
    return None
