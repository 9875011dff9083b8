"""The ROI of every band of a cube."""

from dataclasses import dataclass

import numpy as np

from palmlab.core.arrays import Floats
from palmlab.core.cube import Cube
from palmlab.recognition.roi.locate import locate
from palmlab.recognition.roi.placement import ROI_BOX, ROI_SIZE_PX, Placement
from palmlab.recognition.roi.resample import cut, finite, resized, window

ROI_VERSION = 1  # Raise it with any change that moves an ROI's pixels: caches are keyed on it.
LOCATING_BAND_NM = 760


@dataclass(frozen=True, eq=False)
class Extraction:
    rois: Floats  # float32 (band, 128, 128), fingers up.
    placement: Placement | None  # None for a cube that was cropped already.
    drift_px: Floats  # (band, xy): how far the hand lay from `placement`.


def extract(cube: Cube) -> Extraction:
    """Raises `RoiError` when no palm can be located."""
    bands = range(cube.shape[0])
    drift_px = np.zeros((len(bands), 2))
    if cube.info.cropped:
        rois = [resized(finite(cube.corrected(band)), ROI_SIZE_PX, ROI_SIZE_PX) for band in bands]
        return Extraction(np.stack(rois), None, drift_px)
    placement = locate(cube.corrected(cube.nearest_band(LOCATING_BAND_NM)))
    rows, columns = window(placement.corners, cube.shape[1:], 2)
    inside = placement.moved(-np.array([columns.start, rows.start]))
    rois = [cut(finite(cube.corrected(band, rows, columns)), inside, ROI_BOX, ROI_SIZE_PX) for band in bands]
    return Extraction(np.stack(rois), placement, drift_px)
