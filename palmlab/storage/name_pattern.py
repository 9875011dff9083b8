"""Labels taken from the names of files and folders, in place of a manifest."""

import difflib
import os
import re
import unicodedata
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from string import ascii_lowercase

from palmlab.core.errors import InputError, Remedy
from palmlab.core.labels import Label, parse_hand, parse_subject
from palmlab.core.words import some_of
from palmlab.storage.atomic import disk_errors
from palmlab.storage.formats import suffixes
from palmlab.storage.formats.options import NO_OPTIONS, ReadOptions, band_key
from palmlab.storage.manifest import Sample, SampleGrouper

MAX_WILDCARDS = 3

_FIELDS = {
    "subject": r"\w[\w .\-]{0,63}",
    "hand": "left|right|l|r",
    "session": "[0-9]{1,9}",
    "sample": "[0-9]{1,9}",
    "wavelength_nm": r"[0-9]{3,5}(?:[.,][0-9]+)?",
    "band": r"[^\W_]{1,32}",
    "running": "[0-9]{1,9}",
}
_ORDINALS = ("first", "second", "third", "fourth")
_SESSION_NAME = "|".join((*_ORDINALS, "[a-ks]"))  # Never L or R, which are hands.
_RUNNING = re.compile(r"\{\s*running\s*:\s*([1-9]\d{0,5})\s*(?:from\s*(\d{1,9})\s*)?\}", re.IGNORECASE)
_SPECTRAL_ORDER = ("uv", "blue", "green", "red", "nir")
_EXAMPLE = "{subject}_{hand}_{wavelength_nm}_{sample}.jpg"

_Fitting = dict[Path, dict[str, str]]  # Each file's fields.


def match_folder(
    folder: Path, pattern: str, options: ReadOptions = NO_OPTIONS
) -> tuple[list[Sample], list[Path]]:
    """Return the samples whose paths below `folder` fit `pattern`, and the images and cubes that do not.

    `*` stands for any text within one name. Letter case is ignored, and the extension may be left out.
    Session and sample default to 1, and `options` gives the wavelength of each `{band}`.
    Raise `InputError` for a bad pattern, an ambiguous name, or if no file fits.
    """
    pattern = unicodedata.normalize("NFC", pattern.strip()).replace("\\", "/").removeprefix("./")
    _compile(pattern, _FIELDS, lazy=False)  # A bad pattern is named before a large folder is walked.
    names = _names_below(folder.absolute(), PurePosixPath(pattern).suffix.lower())
    fitting = _fit(names, pattern, _FIELDS) or _fit(names, pattern, _FIELDS | {"session": _SESSION_NAME})
    if not fitting:
        found = f"such as {next(iter(names.values()))}" if names else "since it holds none of that kind"
        raise InputError(
            f"No image or cube in {folder} fits the pattern {pattern}, {found}.",
            "Write the pattern as the whole path below that folder.",
        )
    sessions = _session_numbers({fields.get("session", "1").lower() for fields in fitting.values()})
    bands_nm = _band_wavelengths({band_key(f["band"]) for f in fitting.values() if "band" in f}, options)
    fitting = {p: f for p, f in fitting.items() if "band" not in f or band_key(f["band"]) in bands_nm}
    grouper, running = SampleGrouper(options), _RUNNING.search(pattern)
    for path, fields in fitting.items():
        try:
            subject, sample = _palm_and_sample(fields, running)
            hand = parse_hand(fields["hand"]) if "hand" in fields else None
            nm = bands_nm[band_key(fields["band"])] if "band" in fields else None
            nm = float(fields["wavelength_nm"].replace(",", ".")) if "wavelength_nm" in fields else nm
            grouper.add(Label(subject, hand, sessions[fields.get("session", "1").lower()], sample), path, nm)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
    return grouper.samples(), [path for path in names if path not in fitting]


def _names_below(folder: Path, suffix: str) -> dict[Path, str]:
    """The images and cubes, as a pattern that ends in `suffix` would name them."""
    wanted, names = {*suffixes.READABLE, suffix} - {""}, {}
    for path in _visible_files(folder):
        if path.suffix.lower() in wanted and not suffixes.is_reference(path.name):
            name = unicodedata.normalize("NFC", path.relative_to(folder).as_posix())
            names[path] = name if suffix else name.removesuffix(path.suffix).removesuffix(".ome")
    return names


def _fit(names: Mapping[Path, str], pattern: str, expressions: Mapping[str, str]) -> _Fitting:
    longest, shortest = (_compile(pattern, expressions, lazy) for lazy in (False, True))
    fitting = {}
    for path, name in names.items():
        if found := longest.fullmatch(name):
            fields = fitting[path] = found.groupdict()
            if (other := shortest.fullmatch(name)) and other.groupdict() != fields:
                raise InputError(
                    f"{path}: its name fits the pattern as {fields} and as {other.groupdict()}. "
                    "Make the pattern more exact, or use a manifest."
                )
    return fitting


def _palm_and_sample(fields: Mapping[str, str], running: re.Match[str] | None) -> tuple[str, int]:
    if not running:
        return parse_subject(fields["subject"]), int(fields.get("sample", 1))
    each, first, number = int(running[1]), int(running[2] or 1), int(fields["running"])
    if number < first:
        raise InputError(f"its number is under {first}.", f"Write {{running:{each} from {number}}}.")
    palm, sample = divmod(number - first, each)
    return f"{palm + 1:03}", sample + 1


def _session_numbers(names: set[str]) -> dict[str, int]:
    """F and S stand for first and second, and other letters for their place in the alphabet."""
    if names <= {"f", "s"}:
        return {"f": 1, "s": 2}
    if "s" in names:
        listed = ", ".join(sorted(names)).upper()
        raise InputError(f"The sessions {listed} have no clear order.", "Number them in a manifest.")
    numbers = {name: number for order in (_ORDINALS, ascii_lowercase) for number, name in enumerate(order, 1)}
    return {name: numbers.get(name) or int(name) for name in names}


def _band_wavelengths(bands: set[str], options: ReadOptions) -> dict[str, float]:
    """By name, or else in the order of the bands' numbers or colours."""
    if not bands:
        return {}
    given_nm = options.wavelengths_nm
    if options.band_names and set(options.band_names) <= bands:
        return dict(zip(options.band_names, given_nm, strict=True))
    ordered = sorted(bands, key=lambda band: (len(band), band))
    if not options.band_names and len(given_nm) == len(bands):
        if len(bands) == 1 or all(band.isdecimal() for band in bands):
            return dict(zip(ordered, given_nm, strict=True))
        if bands <= set(_SPECTRAL_ORDER):
            return dict(zip(sorted(bands, key=_SPECTRAL_ORDER.index), sorted(given_nm), strict=True))
    listed = some_of(ordered, 12)
    cause = "and the wavelengths given do not fit them" if given_nm else "with no wavelengths"
    raise InputError(f"The files' names give {len(bands)} bands ({listed}), {cause}.", Remedy.NAME_BANDS)


def _compile(pattern: str, expressions: Mapping[str, str], lazy: bool) -> re.Pattern[str]:
    """Fields take as much of a name as they can, or as little: if the two differ, it is ambiguous."""
    seen, parts = set(), []
    for piece in re.split(r"(\{[^{}]*\}|\*+)", pattern):
        if piece.startswith("*"):
            parts.append("[^/]*" if lazy else "[^/]*?")
        elif piece.startswith("{") and piece.endswith("}"):
            name = _field_name(piece)
            expression = expressions[name].replace("}", "}?") if lazy else expressions[name]
            parts.append(f"(?P={name})" if name in seen else f"(?P<{name}>{expression})")
            seen.add(name)
        else:
            parts.append(re.escape(piece))
    for field, rivals in (("running", {"subject", "sample"}), ("band", {"wavelength_nm"})):
        if field in seen and (rival := min(rivals & seen, default=None)):
            raise InputError(f"The pattern {pattern!r} has both {{{field}}} and {{{rival}}}. Keep one.")
    if not seen & {"subject", "running"}:
        raise InputError(f"The pattern {pattern!r} has no {{subject}}. Write one like {_EXAMPLE}.")
    if any(len(re.findall(r"\*+", name)) > MAX_WILDCARDS for name in pattern.split("/")):
        raise InputError(f"The pattern {pattern!r} has over {MAX_WILDCARDS} * in one name. Use fewer.")
    return re.compile("".join(parts), re.IGNORECASE)


def _field_name(piece: str) -> str:
    if _RUNNING.fullmatch(piece):
        return "running"
    name = piece[1:-1].strip().lower()
    if name.startswith("running"):
        raise InputError(f"{piece} does not say how many files each palm has.", "Write it as {running:10}.")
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
