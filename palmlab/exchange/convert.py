"""Copies of one cube for other tools, recorded so that a withdrawal can list them."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from palmlab.analysis.pixel_references import with_pixel_references
from palmlab.core.arrays import Array
from palmlab.core.cube import ArrayCube, Cube
from palmlab.core.errors import InputError, Remedy
from palmlab.core.records import Gaps
from palmlab.core.references import WHOLE
from palmlab.storage.atomic import refuse_to_replace
from palmlab.storage.formats.opening import open_cube
from palmlab.storage.formats.options import NO_OPTIONS, ReadOptions
from palmlab.storage.formats.saving import files_saved_as, save_cube
from palmlab.study.checksums import require_intact
from palmlab.study.exports import exporting, require_outside_records
from palmlab.study.folder import StudyFolder


class _Reflectance(Cube):
    """Worked out a band at a time, as it is written."""

    def __init__(self, cube: Cube) -> None:
        self._cube = cube
        self.info = replace(cube.info, values="reflectance", full_scale_counts=None)
        self.shape, self.dtype = cube.shape, np.dtype(np.float32)
        self.wavelengths_nm, self.exposures_s = cube.wavelengths_nm, cube.exposures_s

    def band(self, index: int, rows: slice = WHOLE, columns: slice = WHOLE) -> Array:
        return self._cube.corrected(index, rows, columns)


def convert(
    source: Path,
    dest: Path,
    *,
    roi: bool = False,
    reflectance: bool = False,
    overwrite: bool = False,
    options: ReadOptions = NO_OPTIONS,
) -> list[Path]:
    """Write a cube, or its ROI, in the format that `dest`'s extension names, and return the files written.

    Raise `PalmlabError` if `source` cannot be read, has no ROI or references where they are asked for,
    or if `dest` exists and `overwrite` is false.
    """
    source, dest = Path(source).expanduser().resolve(), Path(dest).expanduser().resolve()
    for path in files_saved_as(dest):
        if path == source:
            raise InputError(f"{path} is the file to be read. Choose another name for the copy.")
        refuse_to_replace(path, overwrite)
    require_outside_records(dest)
    study = StudyFolder.holding_cube(source)
    record = study and study.record(source)
    with open_cube(source, options, keep_bad_bands=not roi) as cube, ExitStack() as recorded:
        if study and record:
            require_intact(study, record)
            cube.info = replace(cube.info, verdict=record.verdict)
        correct = reflectance and cube.info.values != "reflectance"
        if correct and cube.references is None:
            raise InputError(f"{source} has no dark and white references.", Remedy.KEEP_COUNTS)
        result = with_pixel_references(cube, source)
        if roi:
            result = _roi_of(cube, reflectance, record.gaps_px if record else None)
        elif correct:
            result = _Reflectance(cube)
        if study and record:
            for path in files_saved_as(dest):
                recorded.enter_context(exporting(study, path, [record], f"cube {record.slot}"))
        return save_cube(dest, result)


def _roi_of(cube: Cube, reflectance: bool, gaps_px: Gaps | None) -> Cube:
    from palmlab.recognition.roi.extract import extract
    from palmlab.recognition.roi.placement import Placement

    info = replace(cube.info, cropped=True)
    if not reflectance:
        cube.references = None
    elif info.values != "reflectance":
        info = replace(info, values="reflectance", full_scale_counts=None)
    return ArrayCube(
        extract(cube, Placement(*gaps_px) if gaps_px else None).rois,
        cube.wavelengths_nm,
        info,
        cube.exposures_s,
    )
