"""Giving a cube of format 1, which holds only block means, the pattern from its calibration's file."""

import logging
import re
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from palmlab.core.cube import Cube
from palmlab.core.errors import CalibrationError, InputError
from palmlab.study.folder import StudyFolder

if TYPE_CHECKING:
    from palmlab_calibration.calibration import Calibration

AnyCube = TypeVar("AnyCube", bound=Cube)


def with_pixel_references(cube: AnyCube, path: Path, study: StudyFolder | None = None) -> AnyCube:
    """Return the cube, with its pattern if the study that `path` lies in, or `study`, has its calibration."""
    own, name = cube.references, cube.info.calibration_id
    if own is None or own.gain is not None or own.bin_px == 1 or not re.fullmatch(r"[0-9a-f-]+", name):
        return cube
    for near in filter(None, (StudyFolder(path.resolve().parent.parent), study)):
        file = near.calibration_path(name)
        try:
            calibration = _load(file, file.stat().st_mtime_ns)
            bands = [
                int(np.abs(np.subtract(calibration.wavelengths_nm, nm)).argmin())
                for nm in cube.wavelengths_nm
            ]
            found = calibration.references.select(bands)
        except OSError:
            continue
        except (InputError, CalibrationError) as error:  # The cube itself is whole, and must still open.
            logging.getLogger(__name__).warning("Block means stand in for every pixel's reference. %s", error)
            continue
        if found.gain and found.gain.shape == cube.shape and np.array_equal(found.white, own.white):
            cube.references = replace(found, panel=None)
            break
    return cube


@lru_cache(maxsize=4)
def _load(file: Path, _changed_ns: int) -> "Calibration":
    from palmlab_calibration.files import load_calibration

    return load_calibration(file)
