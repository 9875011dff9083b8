"""A stored cube in place of the sensor."""

import numpy as np

from palmlab.core.arrays import Counts
from palmlab.core.cube import Cube
from palmlab.core.errors import InputError
from palmlab_simulators.light_path import Light


class ReplaySensor:
    """Gives the counts of the band nearest to where the filter really is, whatever the exposure.

    The cube is read here, so that a damaged file is reported as such and not as a camera fault.
    """

    bits = 16

    def __init__(self, cube: Cube) -> None:
        self.shape = cube.shape[1:]
        self._wavelengths_nm = cube.wavelengths_nm
        if np.isnan(self._wavelengths_nm).any() or len(np.unique(self._wavelengths_nm)) != cube.shape[0]:
            raise InputError(
                "This cube cannot be replayed: each band needs a wavelength of its own. "
                "Add the wavelengths to the file or the manifest."
            )
        self._bands = [_as_counts(cube, index) for index in range(cube.shape[0])]

    def expose(self, light: Light, gain: float = 1.0, binning: tuple[int, int] = (1, 1)) -> Counts:
        bands = [self._bands[np.argmin(np.abs(self._wavelengths_nm - nm))] for nm in light.shares]
        if len(bands) == 1:
            return bands[0]
        blend: Counts = np.average(bands, axis=0, weights=list(light.shares.values())).astype(np.uint16)
        return blend


def _as_counts(cube: Cube, index: int) -> Counts:
    values = cube.band(index)
    with np.errstate(invalid="ignore"):
        counts = values.astype(np.uint16, copy=False)
    if counts is not values and not np.array_equal(counts, values):
        raise InputError(
            "This cube cannot be replayed: a camera gives whole counts from 0 to 65535, and band "
            f"{index + 1} holds other values. Replay the raw cube that it was made from."
        )
    return counts
