"""Which cubes a palm is looked for among, and in which bands."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from palmlab.core.arrays import Integers
from palmlab.core.bands import UNKNOWN_BAND_NM, describe_bands, find_band, require_stated
from palmlab.core.cube import Cube
from palmlab.core.errors import InputError, Remedy
from palmlab.core.records import CubeRecord, Settings, bands_in
from palmlab.study.folder import StudyFolder

# Until a study adopts its own: creases in green and red, veins in the infrared, none at the dim ends.
# The last two also serve the check for fakes.
SPREAD_BANDS_NM = (580, 700, 880, 970)


def matching_bands(available_nm: Sequence[float], settings: Settings) -> tuple[float, ...]:
    """Return the adopted bands among these, or else the ones nearest to the default spread.

    More bands add time, and next to nothing else.
    """
    adopted = {find_band(nm, available_nm) for nm in settings.adopted_bands_nm}
    if chosen := {available_nm[index] for index in adopted if index is not None}:
        return tuple(sorted(chosen))
    left = sorted(available_nm)
    for target_nm in SPREAD_BANDS_NM[: len(left)]:
        chosen.add(left.pop(int(np.argmin(np.abs(np.array(left) - target_nm)))))
    return tuple(sorted(chosen))


def palm_numbers(records: Sequence[CubeRecord]) -> Integers:
    """Return a number for each cube's palm, counting from 0 in the order met."""
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault((r.subject, r.hand), len(numbers)) for r in records], np.int64)


def usable_cubes(study: StudyFolder) -> list[CubeRecord]:
    """Return the cubes that recognition may use. The list is shared: do not change it."""
    return _usable_cubes(study.folder, study.registry.study_id(), study.registry.revision())


@lru_cache(maxsize=1)
def _usable_cubes(folder: Path, _study_id: str, _revision: int) -> list[CubeRecord]:
    return [record for record in StudyFolder(folder).registry.cubes() if record.usable]


def give_wavelengths(study: StudyFolder, cube: Cube, path: Path, wavelength_nm: float | None) -> None:
    """Give a lone image `wavelength_nm`, or else the gallery's only band.

    Raise `InputError` if neither settles it, or if a cube of several bands lacks a wavelength.
    """
    if not np.isnan(cube.wavelengths_nm).any():
        return
    require_stated(cube.wavelengths_nm.tolist(), path)
    bands_nm = [wavelength_nm] if wavelength_nm else bands_in(usable_cubes(study)) or [UNKNOWN_BAND_NM]
    if len(bands_nm) > 1:
        raise InputError(
            f"{path} is one image of unknown wavelength, and the gallery's bands are "
            f"{describe_bands(bands_nm)}.",
            Remedy.NAME_WAVELENGTH,
        )
    cube.wavelengths_nm = np.array(bands_nm)
