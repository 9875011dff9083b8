"""The ROI of every band of a cube."""

from dataclasses import dataclass

import numpy as np

from palmlab.core.arrays import Floats
from palmlab.core.cube import Cube
from palmlab.core.errors import RoiError
from palmlab.core.plan import ROI_SIZE_PX
from palmlab.recognition.roi.drift import follow
from palmlab.recognition.roi.locate import NO_HAND, locate
from palmlab.recognition.roi.placement import Placement
from palmlab.recognition.roi.resample import finite, resized

ROI_VERSION = 11  # Raise it with any change that moves an ROI's pixels: caches are keyed on it.
_LOCATING_BANDS_NM = (760, 850, 660, 950, 550)  # The paper's band, then others in case it is spoiled.


@dataclass(frozen=True, eq=False)
class Extraction:
    """A cube's ROIs, and where they were cut."""

    rois: Floats  # float32 (band, 128, 128), fingers up.
    placement: Placement | None  # None for a cube that was cropped already.
    drift_px: Floats  # (band, xy): how far the hand lay from `placement`.
    located_band: int = 0
    lost_bands: tuple[int, ...] = ()  # Clear bands without the palm, cut where it was last seen.


def extract(cube: Cube, placement: Placement | None = None) -> Extraction:
    """Cut the ROI from every band, following the hand. Raise `RoiError` if no palm can be located.

    A `placement` that is given is taken as it is, for the band nearest 760 nm.
    """
    rois = np.empty((cube.shape[0], ROI_SIZE_PX, ROI_SIZE_PX), np.float32)
    drift_px = np.zeros((len(rois), 2))
    if cube.info.cropped:
        for band in range(len(rois)):
            rois[band] = resized(finite(cube.corrected(band)), ROI_SIZE_PX, ROI_SIZE_PX)
        return Extraction(rois, None, drift_px)
    placement, located_band = (
        (placement, _locating_bands(cube)[0]) if placement else _locate_in_any_band(cube)
    )
    lost = np.zeros(len(rois), bool)
    for band, roi, moved_px, missing in follow(cube, placement, located_band):
        rois[band], drift_px[band], lost[band] = roi, moved_px, missing
    return Extraction(rois, placement, drift_px, located_band, tuple(np.flatnonzero(lost).tolist()))


def _locating_bands(cube: Cube) -> list[int]:
    if np.isnan(cube.wavelengths_nm).all():
        return [cube.shape[0] * quarters // 4 for quarters in (2, 3, 1)]
    return [cube.nearest_band(wavelength_nm) for wavelength_nm in _LOCATING_BANDS_NM]


def _locate_in_any_band(cube: Cube) -> tuple[Placement, int]:
    reason = NO_HAND
    for band in dict.fromkeys(_locating_bands(cube)):
        try:
            return locate(cube.corrected(band)), band
        except RoiError as error:
            if reason == NO_HAND:
                reason = str(error)
    raise RoiError(reason)
