"""The ROI of every band of a cube."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from palmlab.core.arrays import Array, Floats
from palmlab.core.cube import Cube
from palmlab.core.errors import RoiError
from palmlab.core.plan import ROI_SIZE_PX
from palmlab.core.references import WHOLE
from palmlab.recognition.roi.drift import Trail
from palmlab.recognition.roi.find import find_palm, locating_bands
from palmlab.recognition.roi.movement import movement_px
from palmlab.recognition.roi.placement import ROI_BOX, Placement
from palmlab.recognition.roi.resample import finite, resized, warp

ROI_VERSION = 20  # Raise it with any change that moves an ROI's pixels: caches are keyed on it.
_begun: dict[str, Trail] = {}  # Of the one sweep that is under way, by its cube's ID.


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
    if cube.info.cropped:
        bands = (finite(cube.corrected(band)) for band in range(cube.shape[0]))
        rois = np.array([resized(band, ROI_SIZE_PX, ROI_SIZE_PX) for band in bands], np.float32)
        return Extraction(rois, (), np.zeros(len(rois)))
    plain, trail = _AsCalibrated(cube), _begun.pop(cube.info.cube_id, None)
    if placement:
        trail = Trail(plain, placement, locating_bands(cube)[0])
    elif trail and trail.begins(cube):
        trail.go_on(plain)
    else:
        trail = Trail(plain, *find_palm(plain))
    placements, rois = tuple(palm.placement for palm in trail.palms), np.stack([p.roi for p in trail.palms])
    if (references := cube.references) and cube.light:
        for roi, place, gain in zip(rois, placements, cube.light.gains(references), strict=True):
            roi /= warp(gain, place.scaled(1 / references.bin_px), ROI_BOX, ROI_SIZE_PX)
    moved_px = np.array([movement_px(placements[0], place, cube.shape[1:]) for place in placements])
    lost = tuple(band for band, palm in enumerate(trail.palms) if palm.lost)
    return Extraction(rois, placements, moved_px, trail.first_band, lost)


def begin_extracting(first_bands: Cube) -> None:
    """Follow the palm through a sweep that has its `bands_to_locate`, and is still under way.

    The next `extract` of that cube in this process goes on from there, to the same result.
    """
    _begun.clear()
    with suppress(RoiError):
        plain = _AsCalibrated(first_bands)
        _begun[first_bands.info.cube_id] = Trail(plain, *find_palm(plain))


class _AsCalibrated(Cube):
    """A cube whose reflectance allows for no drift of the light, which only the whole sweep can tell."""

    light = None

    def __init__(self, cube: Cube) -> None:
        self._cube, self.info, self.shape, self.dtype = cube, cube.info, cube.shape, cube.dtype
        self.wavelengths_nm, self.references = cube.wavelengths_nm, cube.references

    def band(self, index: int, rows: slice = WHOLE, columns: slice = WHOLE) -> Array:
        return self._cube.band(index, rows, columns)
