"""palmlab's description of a cube, as it travels in the free-text field of another format."""

import re
from pathlib import Path
from urllib.parse import quote, unquote

from palmlab.core.cube import CubeInfo
from palmlab.core.limits import check_version
from palmlab.storage.description import info_from_json, info_to_json

NOTE_VERSION = 1


def write_note(info: CubeInfo) -> str:
    """Return a description as one line of ASCII, percent-encoded so that no text can end its field."""
    marks = ("SIMULATED data. " if info.simulated else "") + ("" if info.complete else "INCOMPLETE sweep. ")
    return f"{marks}palmlab-info-v{NOTE_VERSION}:{quote(info_to_json(info), safe=':,[]')}"


def read_note(path: Path, text: str) -> CubeInfo | None:
    """Return the description in a text, or None. Raise `InputError` if a newer palmlab wrote it."""
    if not (found := re.search(r"palmlab-info-v(\d+):(\S+)", text)):
        return None
    check_version(path, int(found[1]), NOTE_VERSION)
    return info_from_json(unquote(found[2]))
