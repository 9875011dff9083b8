"""Follow the hand through a cube, outwards from the band in which the palm was located."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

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


@dataclass(frozen=True, eq=False)
class Followed:
    """The palm in one band."""

    band: int
    placement: Placement
    patch: Patch
    lost: bool = False  # Absent from a clear band, and so placed where it was last seen.

    @property
    def roi(self) -> Floats:
        return cut(self.patch.pixels, self.placement.moved(-self.patch.corner), ROI_BOX, ROI_SIZE_PX)


def follow(cube: Cube, placement: Placement, first_band: int) -> Iterator[Followed]:
    """Yield every band, starting with `first_band`, in which the palm lies at `placement`."""
    first = read_patch(partial(cube.corrected, first_band), cube.shape[1:], placement)
    yield Followed(first_band, placement, first)
    for bands in (range(first_band + 1, cube.shape[0]), range(first_band - 1, -1, -1)):
        follower = Follower(first, placement, cube.shape[1:])
        for band in bands:
            sighting = _find(follower, cube, band)
            lost = not follower.accept(sighting) and sighting.patch.is_clear(placement)
            yield Followed(band, follower.placement, sighting.patch, lost)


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
