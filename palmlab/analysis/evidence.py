"""A cube as a person needs it to judge a match: the name that they know it by, and a picture of its ROI."""

from contextlib import suppress

import numpy as np

from palmlab.analysis.rois import load_rois
from palmlab.core.arrays import Array, Floats
from palmlab.core.errors import PalmlabError
from palmlab.core.monitor import Monitor
from palmlab.core.plan import ROI_SHAPE, ROI_SIZE_PX
from palmlab.core.records import CubeRecord
from palmlab.recognition.roi.resample import finite, resized
from palmlab.storage.cube_file import CubeFile
from palmlab.study.folder import StudyFolder


def file_name(study: StudyFolder, cube: CubeRecord) -> str:
    """Return the name of the file that a cube was imported from, or else that of its own."""
    path = study.cube_path(cube.cube_id)
    if cube.origin == "imported":
        with suppress(PalmlabError), CubeFile(path) as opened:
            return opened.info.source or path.name
    return path.name


def picture(study: StudyFolder, cube: CubeRecord, wavelength_nm: float) -> Array:
    """Return a cube's ROI in its nearest band, stretched to 8 bits; with no ROI, its whole frame."""
    band = int(np.abs(np.subtract(cube.wavelengths_nm, wavelength_nm)).argmin())
    image: Floats = np.zeros(ROI_SHAPE, np.float32)
    with suppress(PalmlabError):  # An unreadable cube is still worth naming.
        if (rois := load_rois(study, [cube], [cube.wavelengths_nm[band]], Monitor())).records:
            image = rois.band(cube.wavelengths_nm[band])[0]
        else:
            with CubeFile(study.cube_path(cube.cube_id)) as opened:
                height_px = max(round(ROI_SIZE_PX * opened.shape[1] / opened.shape[2]), 1)
                image = resized(finite(opened.corrected(band)), min(height_px, 2 * ROI_SIZE_PX), ROI_SIZE_PX)
    low, high = np.quantile(image, [0.005, 0.995])
    return np.asarray(np.clip((image - low) * (255 / (high - low or 1)), 0, 255), np.uint8)
