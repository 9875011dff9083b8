"""Which cubes a palm is looked for among, and in which bands."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from palmlab.core.arrays import Integers
from palmlab.core.bands import UNKNOWN_BAND_NM, describe_bands, find_band, require_stated
from palmlab.core.cube import Cube
from palmlab.core.errors import InputError
from palmlab.core.records import CubeRecord, Settings
from palmlab.workflows.study import Study

# Until a study adopts its own: creases in green and red, veins in the infrared, none at the dim ends.
# The last two also serve the check for fakes.
SPREAD_BANDS_NM = (580, 700, 880, 970)


def matching_bands(available_nm: Sequence[float], settings: Settings) -> tuple[float, ...]:
    """The bands that identification uses out of these. More add time, and next to nothing else."""
    adopted = {find_band(nm, available_nm) for nm in settings.adopted_bands_nm}
    if chosen := {available_nm[index] for index in adopted if index is not None}:
        return tuple(sorted(chosen))
    left = sorted(available_nm)
    for target_nm in SPREAD_BANDS_NM[: len(left)]:
        chosen.add(left.pop(int(np.argmin(np.abs(np.array(left) - target_nm)))))
    return tuple(sorted(chosen))


def palm_numbers(records: Sequence[CubeRecord]) -> Integers:
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault((r.subject, r.hand), len(numbers)) for r in records], np.int64)


def usable_cubes(study: Study) -> list[CubeRecord]:
    return _usable_cubes(study.folder, study.registry.study_id(), study.registry.revision())


@lru_cache(maxsize=1)
def _usable_cubes(folder: Path, _study_id: str, _revision: int) -> list[CubeRecord]:
    return [record for record in Study(folder).registry.cubes() if record.usable]


def bands_in(records: Iterable[CubeRecord]) -> list[float]:
    return sorted(set().union(*{record.wavelengths_nm for record in records}))


def give_wavelengths(study: Study, cube: Cube, path: Path, wavelength_nm: float | None) -> None:
    """A lone image is in the band that the user names, or else in the gallery's only one."""
    if not np.isnan(cube.wavelengths_nm).any():
        return
    require_stated(cube.wavelengths_nm.tolist(), path)
    bands_nm = [wavelength_nm] if wavelength_nm else bands_in(usable_cubes(study)) or [UNKNOWN_BAND_NM]
    if len(bands_nm) > 1:
        raise InputError(
            f"{path} is one image of unknown wavelength, and the gallery's bands are "
            f"{describe_bands(bands_nm)}. Say which it is with --wavelength."
        )
    cube.wavelengths_nm = np.array(bands_nm)
