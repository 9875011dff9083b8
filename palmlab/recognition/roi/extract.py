"""The ROI of every band of a cube."""

from dataclasses import dataclass

import numpy as np

from palmlab.core.arrays import Array, Floats
from palmlab.core.cube import Cube
from palmlab.core.plan import ROI_SIZE_PX
from palmlab.recognition.roi.drift import follow
from palmlab.recognition.roi.find import find_palm, locating_bands
from palmlab.recognition.roi.movement import movement_px
from palmlab.recognition.roi.placement import Placement
from palmlab.recognition.roi.resample import finite, resized

ROI_VERSION = 19  # Raise it with any change that moves an ROI's pixels: caches are keyed on it.


@dataclass(frozen=True, eq=False)
class Extraction:
    """A cube's ROIs, and where they were cut."""

    rois: Floats  # float32 (band, 128, 128), fingers up.
    placements: tuple[Placement, ...]  # One a band, or none for a cube that was cropped already.
    moved_px: Floats  # For each band: how far the hand has gone since the first, by shift and turn.
    located_band: int = 0
    lost_bands: tuple[int, ...] = ()  # Clear bands without the palm, cut where it was last seen.

    @property
    def placement(self) -> Placement | None:
        """Where the palm was located."""
        return self.placements[self.located_band] if self.placements else None

    @property
    def places(self) -> Array:
        """Complex (band, 2): an ROI's pixel x + iy lay on the sensor at places[0] + places[1] * (x + iy)."""
        if not self.placements:
            return np.tile(np.array([0, 1], np.complex64), (len(self.rois), 1))
        left, right = np.array([placement.corners[:2] @ (1, 1j) for placement in self.placements]).T
        step = (right - left) / ROI_SIZE_PX
        return np.stack([left + step * (0.5 + 0.5j), step], axis=1).astype(np.complex64)


def extract(cube: Cube, placement: Placement | None = None) -> Extraction:
    """Cut the ROI from every band, following the hand. Raise `RoiError` if no palm can be located.

    A `placement` that is given is taken as it is, for the band nearest 760 nm.
    """
    rois = np.empty((cube.shape[0], ROI_SIZE_PX, ROI_SIZE_PX), np.float32)
    if cube.info.cropped:
        for band in range(len(rois)):
            rois[band] = resized(finite(cube.corrected(band)), ROI_SIZE_PX, ROI_SIZE_PX)
        return Extraction(rois, (), np.zeros(len(rois)))
    placement, located_band = (placement, locating_bands(cube)[0]) if placement else find_palm(cube)
    placements, lost = [placement] * len(rois), np.zeros(len(rois), bool)
    for palm in follow(cube, placement, located_band):
        rois[palm.band], placements[palm.band], lost[palm.band] = palm.roi, palm.placement, palm.lost
    moved_px = np.array([movement_px(placements[0], place, cube.shape[1:]) for place in placements])
    return Extraction(rois, tuple(placements), moved_px, located_band, tuple(np.flatnonzero(lost).tolist()))
