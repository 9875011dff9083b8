"""The rig with no volunteer: any object, wavelength and exposure, to a file that no study takes in."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from palmlab.core.arrays import Counts
from palmlab.core.bands import band_keys, require_distinct
from palmlab.core.errors import InputError
from palmlab.core.monitor import Monitor
from palmlab.core.plan import Step
from palmlab.station.capture import sweep_to_cube
from palmlab.station.operator import Operator
from palmlab.station.station import Station
from palmlab.storage.atomic import disk_errors, refuse_to_replace
from palmlab.storage.formats import suffixes
from palmlab.storage.formats.saving import files_saved_as, save_cube
from palmlab.study.exports import require_outside_records


def bench_sweep(
    station: Station,
    operator: Operator,
    path: Path,
    monitor: Monitor,
    bands_nm: Sequence[float] | None = None,
    exposure_s: float | None = None,
    *,
    overwrite: bool = False,
) -> list[Path]:
    """Sweep whatever is in view into a file, and return the files written. One band makes a snapshot.

    With `exposure_s`, any band is taken at it, uncorrected; otherwise a fresh calibration is needed. The
    lamp guard takes the object for a hand. Raise as `capture` does; a sweep that stops early is not kept.
    """
    _check_path(station, path, overwrite)
    require_outside_records(path.expanduser().resolve())
    if bands_nm:
        require_distinct(band_keys(np.array(bands_nm)), path)
    plan = station.plan(bands_nm, uncalibrated=exposure_s is not None)
    calibration = station.calibration if exposure_s is None else None
    if exposure_s is not None:
        station.run(lambda rig: rig.devices.camera.check_exposures([exposure_s]))
        plan = tuple(Step(step.wavelength_nm, exposure_s) for step in plan)
    station.confirm_devices(plan[0].wavelength_nm)
    cube = sweep_to_cube(station, operator, (None, None, None), plan, calibration, monitor)
    cube.info = replace(cube.info, origin="bench")
    return save_cube(path, cube)


def sharpness(counts: Counts) -> float:
    """Return the strength of a frame's edges, in percent of its brightness. It peaks at best focus.

    Two interleaved halves of the pixels share their edges but not their noise, so noise adds nothing.
    """
    rows, columns = (size - size % 2 for size in counts.shape)
    halves = [counts[first:rows:2, first:columns:2].astype(np.float32) for first in (0, 1)]
    energy = 0.0
    for across in (0, 1):
        one, other = (cv2.Sobel(half, cv2.CV_32F, across, 1 - across, scale=1 / 8) for half in halves)
        energy += float(np.mean(one * other))
    return float(100 * np.sqrt(max(energy, 0.0)) / max(halves[0].mean(), 1.0))


def _check_path(station: Station, path: Path, overwrite: bool) -> None:
    if path.suffix.lower() not in (*suffixes.HDF5, *suffixes.ENVI_HEADER, *suffixes.TIFF):
        raise InputError(f"{path} names no format that palmlab writes.", "End it in .h5, .hdr or .ome.tif.")
    with disk_errors(path):
        folder = path.parent.resolve(strict=True)
    if folder.is_relative_to(station.study.folder.resolve()):
        raise InputError("A bench file is no part of a study.", "Save it outside the study's folder.")
    for file in files_saved_as(path):
        refuse_to_replace(file, overwrite)
