"""Reading a manifest, which labels each file. Files that share a label are the bands of one cube."""

import os
import sys
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from palmlab.core.arrays import Array
from palmlab.core.bands import describe_bands
from palmlab.core.cube import ArrayCube, Cube, CubeInfo
from palmlab.core.errors import InputError, PalmlabError
from palmlab.core.labels import Label, parse_hand, parse_subject, subject_key
from palmlab.core.limits import check_cube_size
from palmlab.storage.formats.colours import colours_at, parse_colour, require_colour
from palmlab.storage.formats.opening import open_cube
from palmlab.storage.formats.options import NO_OPTIONS, WAVELENGTHS_NM, ReadOptions, check_wavelength
from palmlab.storage.formats.suffixes import is_reference
from palmlab.storage.tables import NANOMETRES, Row, read_table

MAX_SESSION_OR_SAMPLE = 999_999_999


@dataclass(frozen=True)
class Sample:
    """One cube file, or one image for each wavelength in nm, in ascending order."""

    label: Label
    files: tuple[tuple[Path, float | None], ...]
    options: ReadOptions = NO_OPTIONS
    channels: Mapping[float | None, str] = field(default_factory=dict, hash=False)  # Colours, by wavelength.


class SampleError(InputError):
    """A sample could not be opened. `path` is the file at fault."""

    path: Path


class SampleGrouper:
    """Gathers files into samples, in the order met. A subject keeps the spelling that came first."""

    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self._channels: dict[Label, dict[float | None, str]] = {}
        self._spellings: dict[str, str] = {}
        self._files: dict[Label, dict[float | None, Path]] = {}

    def add(self, label: Label, path: Path, wavelength_nm: float | None, channel: str = "") -> None:
        """Add a file, or one colour of it. Raise `InputError` for a number out of range or a band taken."""
        for name, number in (("session", label.session), ("sample", label.sample)):
            if not 0 <= number <= MAX_SESSION_OR_SAMPLE:
                raise InputError(f"{name} {number} is out of range. Number them from 1.")
        if wavelength_nm is not None:
            check_wavelength(wavelength_nm)
        subject = self._spellings.setdefault(subject_key(label.subject), label.subject)
        label = label if subject == label.subject else replace(label, subject=subject)
        files, channels = self._files.setdefault(label, {}), self._channels.setdefault(label, {})
        if (files.get(wavelength_nm), channels.get(wavelength_nm, "")) == (path, channel):
            return
        if files and (wavelength_nm is None or None in files or wavelength_nm in files):
            other = files.get(wavelength_nm) or next(iter(files.values()))
            raise InputError(
                f"{path.name} has the same subject, hand, session and sample as {other}. "
                "Give it another sample number, or give each band its own wavelength_nm."
            )
        files[wavelength_nm] = path
        if channel:
            channels[wavelength_nm] = channel

    def samples(self) -> list[Sample]:
        """Return the samples, each with its files in ascending wavelength."""
        return [
            Sample(
                label,
                tuple((files[nm], nm) for nm in sorted(files, key=lambda nm: nm or 0)),
                self._options,
                self._channels[label],
            )
            for label, files in self._files.items()
        ]


class _Folder:
    """Finds files as Windows and macOS do, whatever their letter case and however accents are encoded."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._listings: dict[Path, dict[str, list[str]]] = {}

    def find(self, typed: str) -> Path:
        if sys.getfilesystemencoding() == "ascii":  # As under cron. The names on the disk are still UTF-8.
            typed = os.fsdecode(typed.encode())
        path = self._root / typed.replace("\\", "/")
        if os.path.exists(path):  # noqa: PTH110 (Path.exists raises on a name that is too long.)
            return path
        found = Path(path.anchor)
        for part in path.parts[1:]:
            matches = self._listing(found).get(_name_key(part), [])
            found /= matches[0] if len(matches) == 1 else part
        return found

    def _listing(self, folder: Path) -> dict[str, list[str]]:
        if folder not in self._listings:
            listing = self._listings[folder] = {}
            with suppress(OSError):  # The file is then reported as missing, when it is opened.
                for entry in folder.iterdir():
                    listing.setdefault(_name_key(entry.name), []).append(entry.name)
        return self._listings[folder]


def read_manifest(path: Path, options: ReadOptions = NO_OPTIONS) -> list[Sample]:
    """Return a manifest's samples. Raise `InputError`, with the line, for a malformed row.

    A missing file is no error here: `open_sample` reports it, and the rest can be imported.
    """
    rows = read_table(
        path,
        ("path", "subject", "session", "sample"),
        ("hand", "wavelength_nm", "channel"),
        {"wavelength_nm": NANOMETRES},
    )
    rows = [row for row in rows if not is_reference(row.text("path").strip('"'))]
    if not rows:
        raise InputError(f"{path} lists no files. Add a row for each below the header.")
    folder, grouper = _Folder(path.absolute().parent), SampleGrouper(options)
    for row in rows:
        subject, session, sample = row.name("subject"), row.integer("session"), row.integer("sample")
        wavelength_nm = row.number("wavelength_nm", WAVELENGTHS_NM) if row.has("wavelength_nm") else None
        try:
            hand = parse_hand(row.text("hand")) if row.has("hand") else None
            label = Label(parse_subject(subject), hand, session, sample)
            channel = _channel(row.text("channel")) if wavelength_nm and row.has("channel") else ""
            grouper.add(label, folder.find(_typed_path(row)), wavelength_nm, channel)
        except InputError as error:
            raise row.error(str(error)) from None
    return grouper.samples()


def open_sample(sample: Sample) -> Cube:
    """Open a sample's files as one cube, whose `info` is the files' own. Raise `SampleError`."""
    if len(sample.files) == 1:
        with _blaming(sample.files[0][0]):
            return _open_as_listed(sample, *sample.files[0])
    files = sorted(sample.files, key=lambda file: file[1] or 0)
    values, infos = None, []
    for index, (path, wavelength_nm) in enumerate(files):
        with _blaming(path), _open_as_listed(sample, path, wavelength_nm) as image:
            if values is None:
                shape = (len(files), *image.shape[1:])
                check_cube_size(f"The sample of {path}", shape, image.dtype.itemsize)
                values = np.empty(shape, image.dtype)
            if (image.shape[1:], image.dtype) != (values.shape[1:], values.dtype):
                raise InputError(
                    f"{path} is {_layout(image)}, but {files[0][0].name} of the same sample is "
                    f"{_layout(values)}. Export them alike."
                )
            values[index] = image.band(0)
            require_colour(path, [values[at] for at in range(index + 1) if files[at][0] == path])
            infos.append(image.info)
    assert values is not None
    info = CubeInfo(
        origin="bench" if any(info.origin == "bench" for info in infos) else "imported",
        simulated=any(info.simulated for info in infos),
        cropped=all(info.cropped for info in infos),
        values="reflectance" if all(info.values == "reflectance" for info in infos) else "counts",
        fwhm_nm=tuple(info.fwhm_nm[0] for info in infos) if all(info.fwhm_nm for info in infos) else (),
        ending=next((info.ending for info in infos if not info.complete), "completed"),
    )
    return ArrayCube(values, np.array([nm for _, nm in files], np.float64), info)


def _open_as_listed(sample: Sample, path: Path, wavelength_nm: float | None) -> Cube:
    if wavelength_nm is None:
        return open_cube(path, sample.options)
    colour = _colour_of(sample, path, wavelength_nm)
    asked = ((wavelength_nm,), (colour,)) if colour else ((), ())
    cube = open_cube(path, replace(sample.options, wavelengths_nm=asked[0], band_names=asked[1]))
    if cube.shape[0] != 1 or abs(cube.wavelengths_nm[0] - wavelength_nm) > 0.5:
        cube.close()
        holds = f"{cube.wavelengths_nm[0]:g} nm" if cube.shape[0] == 1 else f"{cube.shape[0]} bands"
        raise InputError(
            f"{path} is listed as one image at {wavelength_nm:g} nm, but holds {holds}. "
            "Leave its wavelength_nm empty."
        )
    cube.wavelengths_nm = np.array([wavelength_nm])
    return cube


def _colour_of(sample: Sample, path: Path, wavelength_nm: float) -> str:
    """A file that is listed at several wavelengths gives another channel for each."""
    listed_nm = tuple(nm for other, nm in sample.files if other == path and nm)
    colours = [sample.channels.get(nm, "") for nm in listed_nm]
    if len(listed_nm) > 1 and not any(colours):
        colours = list(colours_at(listed_nm))
    if len(listed_nm) > 1 and len(set(colours) - {""}) < len(listed_nm):
        raise InputError(
            f"{path} is listed at {describe_bands(listed_nm)}.",
            "If it is a colour image, add a channel column that says red, green or blue for each. "
            "If it is a cube, list it once, with no wavelength_nm.",
        )
    return colours[listed_nm.index(wavelength_nm)]


def _channel(typed: str) -> str:
    """Other text in that column, such as NIR or a number, is the owner's name for the band."""
    with suppress(InputError):
        return parse_colour(typed)
    return ""


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except PalmlabError as error:
        blamed = SampleError(error.cause, error.remedy)
        blamed.path = path
        raise blamed from error


def _layout(cube: Cube | Array) -> str:
    return f"{cube.shape[2]}x{cube.shape[1]} {cube.dtype}"


def _typed_path(row: Row) -> str:
    typed = row.text("path").strip('"')  # Explorer's "Copy as path" adds quotes.
    if not typed or len(typed) > 4096 or min(typed) < " ":
        raise InputError(f"path {typed[:80]!r} names no file. Give it relative to the manifest.")
    return typed


def _name_key(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()
