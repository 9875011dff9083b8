"""Labels taken from the names of files and folders, in place of a manifest."""

import difflib
import os
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from palmlab.core.errors import InputError
from palmlab.core.labels import Label, parse_hand, parse_subject
from palmlab.storage.atomic import disk_errors
from palmlab.storage.formats import suffixes
from palmlab.storage.manifest import Sample, SampleGrouper

MAX_WILDCARDS = 3

_FIELDS = {
    "subject": r"\w[\w .\-]{0,63}",
    "hand": "left|right|l|r",
    "session": "[0-9]{1,9}",
    "sample": "[0-9]{1,9}",
    "wavelength_nm": r"[0-9]{3,5}(?:[.,][0-9]+)?",
}
_EXAMPLE = "{subject}_{hand}_{wavelength_nm}_{sample}.jpg"


def match_folder(folder: Path, pattern: str) -> tuple[list[Sample], list[Path]]:
    """Return the samples whose paths below `folder` fit `pattern`, and the images and cubes that do not.

    `*` stands for any text within one name. Letter case is ignored, and the extension may be left out.
    Session and sample default to 1. Raise `InputError` for a bad pattern, or an ambiguous name.
    """
    pattern = unicodedata.normalize("NFC", pattern.strip()).replace("\\", "/").removeprefix("./")
    longest, shortest = _compile(pattern, lazy=False), _compile(pattern, lazy=True)
    suffix = PurePosixPath(pattern).suffix.lower()
    wanted = (*suffixes.READABLE, suffix) if suffix else suffixes.READABLE
    folder = folder.absolute()
    grouper, unmatched = SampleGrouper(), []
    for path in _visible_files(folder):
        if path.suffix.lower() not in wanted:
            continue
        name = unicodedata.normalize("NFC", path.relative_to(folder).as_posix())
        if not suffix:
            name = name.removesuffix(path.suffix).removesuffix(".ome")
        if not (found := longest.fullmatch(name)):
            unmatched.append(path)
            continue
        fields = found.groupdict()
        try:
            if (other := shortest.fullmatch(name)) and other.groupdict() != fields:
                raise InputError(
                    f"its name fits the pattern as {fields} and as {other.groupdict()}. "
                    "Make the pattern more exact, or use a manifest."
                )
            nm = float(fields["wavelength_nm"].replace(",", ".")) if "wavelength_nm" in fields else None
            hand = parse_hand(fields["hand"]) if "hand" in fields else None
            session, sample = int(fields.get("session", 1)), int(fields.get("sample", 1))
            grouper.add(Label(parse_subject(fields["subject"]), hand, session, sample), path, nm)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
    return grouper.samples(), unmatched


def _compile(pattern: str, lazy: bool) -> re.Pattern[str]:
    """Fields take as much of a name as they can, or as little: if the two differ, it is ambiguous."""
    seen, parts = set(), []
    for piece in re.split(r"(\{[^{}]*\}|\*+)", pattern):
        if piece.startswith("*"):
            parts.append("[^/]*" if lazy else "[^/]*?")
        elif piece.startswith("{") and piece.endswith("}"):
            name = _field_name(piece)
            expression = _FIELDS[name].replace("}", "}?") if lazy else _FIELDS[name]
            parts.append(f"(?P={name})" if name in seen else f"(?P<{name}>{expression})")
            seen.add(name)
        else:
            parts.append(re.escape(piece))
    if "subject" not in seen:
        raise InputError(f"The pattern {pattern!r} has no {{subject}}. Write one like {_EXAMPLE}.")
    if any(len(re.findall(r"\*+", name)) > MAX_WILDCARDS for name in pattern.split("/")):
        raise InputError(f"The pattern {pattern!r} has over {MAX_WILDCARDS} * in one name. Use fewer.")
    return re.compile("".join(parts), re.IGNORECASE)


def _field_name(piece: str) -> str:
    name = piece[1:-1].strip().lower()
    if name not in _FIELDS:
        close = difflib.get_close_matches(name, _FIELDS, 1) or _FIELDS
        known = ", ".join(f"{{{field}}}" for field in close)
        raise InputError(f"The pattern has an unknown field, {piece}. Use {known}, or * to skip text.")
    return name


def _visible_files(folder: Path) -> Iterator[Path]:
    def fail(error: OSError) -> None:
        with disk_errors(Path(error.filename)):
            raise error

    for parent, folders, names in os.walk(folder, onerror=fail):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (Path(parent, name) for name in sorted(names) if not name.startswith("."))
