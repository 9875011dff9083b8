"""Text files in the encodings that Notepad, Excel and instruments' software save."""

from collections.abc import Sequence
from pathlib import Path

from palmlab.core.errors import InputError
from palmlab.storage.atomic import disk_errors

ENCODINGS = ("utf_8", "utf_16", "cp1252")


def read_text(path: Path, max_bytes: int, kind: str, encodings: Sequence[str] = ENCODINGS) -> str:
    """Return text in the first of `encodings` that fits, with a line feed ending each line.

    Raise `InputError` if the file is larger than `max_bytes` or is no text; `kind` is what it should be.
    """
    from charset_normalizer import from_bytes

    with disk_errors(path), path.open("rb") as file:
        content = file.read(max_bytes + 1)
    if len(content) > max_bytes:
        raise InputError(
            f"{path} is over {max_bytes // 1000:,} kB, the limit for {kind}.", "Choose another file."
        )
    # The library ranks by likeness to prose, and so would refuse some tables and garble others' UTF-8.
    readings = from_bytes(content, cp_isolation=list(encodings), threshold=100)
    if not readings:
        raise InputError(f"{path} is not text, so it is not {kind}.", "Save it as UTF-8 text.")
    text = str(min(readings, key=lambda reading: encodings.index(reading.encoding)))
    return text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")
