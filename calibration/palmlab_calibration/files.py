"""Calibrations, and the white step that waits for its dark one, as HDF5 files."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from h5py import h5f

from palmlab.core.arrays import Array, Floats
from palmlab.core.errors import CalibrationError, InputError
from palmlab.core.limits import check_version
from palmlab.core.references import References
from palmlab.storage import hdf5
from palmlab.storage.atomic import replacing
from palmlab.storage.checks import check_layout, reading
from palmlab.storage.chunks import create_stack, open_stack
from palmlab.storage.reference_stacks import read_stacks, read_whole, write_stacks
from palmlab_calibration.calibration import AxisCheck, Calibration, Probe, WhiteStep
from palmlab_calibration.pattern import with_pattern

FORMAT_VERSION = 2
_WHITE_STEP = "a palmlab white reference"
_CALIBRATION = "a palmlab calibration"
_COARSE = ("coarse_dark", "coarse_white", "bad_pixels")
_AXIS_VERSION, _AXIS_SUFFIX = 1, ".wavelengths.json"


def save_white(path: Path, white: WhiteStep) -> None:
    """Write a white step, whole or not at all. Raise `StorageError` if that fails."""
    facts = _facts(white, "counts", "panel_counts") | {"probe": asdict(white.probe)}
    with _writing(path, _WHITE_STEP, facts) as file:
        _write_stack(file, "white", white.counts)
        if white.panel_counts is not None:
            _write_stack(file, "panel", white.panel_counts)


def load_white(path: Path) -> WhiteStep:
    """Read a white step. Raise `PalmlabError` if the file is damaged or of another kind."""
    with _reading(path, _WHITE_STEP) as (file, facts):
        facts["probe"] = Probe(**facts["probe"])
        panel = _read_stack(path, file, "panel") if facts.get("panel_noise_counts") else None
        return WhiteStep(**facts, counts=_read_stack(path, file, "white"), panel_counts=panel)


def save_calibration(path: Path, calibration: Calibration) -> None:
    """Write a newly measured calibration, whole or not at all. A loaded one raises `CalibrationError`."""
    coarse, full = calibration.references, calibration.full_references
    if full is None:
        raise CalibrationError(
            f"A loaded calibration lacks its full references, so it cannot be saved as {path}.",
            "Copy its file.",
        )
    with _writing(path, _CALIBRATION, _facts(calibration, "references", "full_references", "axis")) as file:
        hdf5.write_attribute(file, "bin_px", coarse.bin_px)
        for name, values in zip(_COARSE, (coarse.dark, coarse.white, coarse.bad_pixels), strict=True):
            hdf5.write_array(file, name, values)
        write_stacks(file, coarse)
        _write_stack(file, "white", full.white)
        first_bands = np.unique(calibration.exposures_s, return_index=True)[1]
        _write_stack(file, "dark_by_exposure", full.dark[first_bands])


def load_calibration(path: Path, *, pattern: bool = True) -> Calibration:
    """Read a calibration, without `full_references`. Raise `PalmlabError` if the file is damaged.

    With `pattern`, a file of format 1 has that worked out from every pixel, which takes seconds at full size.
    """
    with _reading(path, _CALIBRATION) as (file, facts):
        dark, white, bad_pixels = (read_whole(path, file, name) for name in _COARSE)
        side = hdf5.read_attribute(file, "bin_px")
        references = References(dark, white, side, bad_pixels, **read_stacks(path, file))
        found = Calibration(**facts, references=references, axis=_read_axis_check(path))
    if found.references.gain is not None or not pattern:
        return found
    full = load_full_references(path)
    references = with_pattern(found.references, full, found.exposures_s, found.signal_to_noise)
    return replace(found, references=references)


def save_axis_check(path: Path, check: AxisCheck) -> Path:
    """Write a check beside the calibration at `path`, in place of any earlier one, and return its file."""
    with replacing(saved := path.with_suffix(_AXIS_SUFFIX)) as temporary:
        temporary.write_text(json.dumps({"format_version": _AXIS_VERSION, **asdict(check)}), "utf-8")
    return saved


def load_full_references(path: Path) -> References:
    """Return a calibration's references at every pixel, in half precision."""
    with _reading(path, _CALIBRATION) as (file, facts):
        exposure_of_band = np.unique(facts["exposures_s"], return_inverse=True)[1]
        dark = _read_stack(path, file, "dark_by_exposure")[exposure_of_band]
        return References(dark, _read_stack(path, file, "white"), 1, read_whole(path, file, "bad_pixels"))


def _facts(value: WhiteStep | Calibration, *but: str) -> dict[str, Any]:
    return {field.name: getattr(value, field.name) for field in fields(value) if field.name not in but}


@contextmanager
def _writing(path: Path, kind: str, facts: dict[str, Any]) -> Iterator[h5f.FileID]:
    with replacing(path) as temporary, hdf5.creating(temporary) as (file, _):
        hdf5.write_attribute(file, "kind", kind)
        hdf5.write_attribute(file, "format_version", FORMAT_VERSION)
        hdf5.write_attribute(file, "facts", json.dumps(facts))
        yield file


@contextmanager
def _reading(path: Path, kind: str) -> Iterator[tuple[h5f.FileID, dict[str, Any]]]:
    with reading(path, kind), h5py.File(h5f.open(os.fsencode(path), h5f.ACC_RDONLY)) as opened:
        file = opened.id
        hdf5.own_names(path, file)
        if hdf5.read_attribute(file, "kind") != kind.encode():
            raise InputError(f"{path} is not {kind}.", "Calibrate to make one.")
        check_version(path, hdf5.read_attribute(file, "format_version"), FORMAT_VERSION)
        facts = json.loads(hdf5.read_attribute(file, "facts"))
        yield file, _frozen(facts)


def _frozen(facts: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(fact) if isinstance(fact, list) else fact for name, fact in facts.items()}


def _read_axis_check(calibration: Path) -> AxisCheck | None:
    if not (path := calibration.with_suffix(_AXIS_SUFFIX)).exists():
        return None
    with reading(path, "a check of the wavelengths"):
        facts = json.loads(path.read_text("utf-8"))
        check_version(path, facts.pop("format_version"), _AXIS_VERSION)
        return AxisCheck(**_frozen(facts))


def _write_stack(file: h5f.FileID, name: str, images: Array) -> None:
    create_stack(file, name, images.shape, images.dtype).write_all(images)


def _read_stack(path: Path, file: h5f.FileID, name: str) -> Floats:
    dataset, settings = hdf5.open_dataset(path, file, name)
    check_layout(path, dataset.shape, dataset.dtype)
    count, rows, columns = dataset.shape
    stack = open_stack(dataset, settings)
    if stack is None:
        raise ValueError(f"/{name} was repacked")
    images = np.empty((count, rows, columns), dataset.dtype)
    for index, image in enumerate(images):
        image[:] = stack.read(index, range(rows), range(columns))
    return images
