"""Follow the hand through a cube, outwards from the band in which the palm was located."""

from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from palmlab.core.arrays import Floats
from palmlab.core.cube import Cube
from palmlab.core.errors import RoiError
from palmlab.core.plan import ROI_SIZE_PX
from palmlab.recognition.roi.locate import locate
from palmlab.recognition.roi.placement import ROI_BOX, Placement
from palmlab.recognition.roi.registration import (
    LEAST_LIKENESS,
    SURE_LIKENESS,
    Follower,
    Patch,
    Sighting,
    read_patch,
)
from palmlab.recognition.roi.resample import cut

_JUMP = 0.02  # Of the span.


class Followed(NamedTuple):
    """The palm in one band."""

    placement: Placement
    roi: Floats
    lost: bool  # Absent from a clear band, and so placed where it was last seen.


class Trail:
    """The palm in each band of a cube, in whose `first_band` it lies at `placement`."""

    def __init__(self, cube: Cube, placement: Placement, first_band: int) -> None:
        self.first_band, self._wavelengths_nm = first_band, cube.wavelengths_nm
        first = read_patch(partial(cube.corrected, first_band), cube.shape[1:], placement)
        downwards, self._upwards = (Follower(first, placement, cube.shape[1:]) for _ in range(2))
        self.palms = [_follow(downwards, cube, band) for band in reversed(range(first_band))][::-1]
        self.palms.append(Followed(placement, _roi(first, placement), False))
        self.go_on(cube)

    def begins(self, cube: Cube) -> bool:
        """Return whether its bands are the first of this cube's."""
        return np.array_equal(self._wavelengths_nm, cube.wavelengths_nm[: len(self._wavelengths_nm)])

    def go_on(self, cube: Cube) -> None:
        """Follow the palm through the bands that the cube has gained."""
        self.palms += [_follow(self._upwards, cube, band) for band in range(len(self.palms), cube.shape[0])]


def _follow(follower: Follower, cube: Cube, band: int) -> Followed:
    sighting = _find(follower, cube, band)
    lost = not follower.accept(sighting) and sighting.patch.is_clear(follower.placement)
    return Followed(follower.placement, _roi(sighting.patch, follower.placement), lost)


def _roi(patch: Patch, placement: Placement) -> Floats:
    return cut(patch.pixels, placement.moved(-patch.corner), ROI_BOX, ROI_SIZE_PX)


def _find(follower: Follower, cube: Cube, band: int) -> Sighting:
    read, last = partial(cube.corrected, band), follower.placement
    sighting = follower.look(read)
    jumped = np.abs(sighting.placement.corners - last.corners).max() > _JUMP * last.span_px
    doubtful = sighting.likeness < (SURE_LIKENESS if jumped else LEAST_LIKENESS)
    # The hand may have left the patch, or one finger gap may have been taken for its neighbour.
    if doubtful and sighting.patch.is_clear(last):
        with suppress(RoiError):
            found = locate(cube.corrected(band), thorough=False)
            afresh = follower.look(read, last.with_gaps(np.array([found.left_gap, found.right_gap])))
            if afresh.likeness > max(sighting.likeness, LEAST_LIKENESS):
                return afresh
    return sighting
