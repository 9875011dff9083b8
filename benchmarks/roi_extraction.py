"""ROIs from a full-size cube file, against h5py and SciPy: python -m benchmarks.roi_extraction"""

import tempfile
from pathlib import Path

import cv2
import h5py
import numpy as np
from scipy import ndimage

from benchmarks.measure import compare, duration, median_s
from palmlab.core.plan import PAPER_BANDS_NM, PAPER_FRAME_SHAPE, ROI_SIZE_PX
from palmlab.recognition.roi.extract import extract
from palmlab.recognition.roi.locate import locate
from palmlab.storage.cube_file import CubeFile, write_cube
from palmlab_simulators.hand.scene import HandScene
from tests.calibration.rigs import CalibratedRig

CUBES = 4  # Placements differ in how many chunks the palm covers.


def ours(path):
    with CubeFile(path) as cube:
        return extract(cube)


def plainly(path, corners):
    """It is told where the palm is, and neither corrects, follows drift nor filters against aliasing."""
    with h5py.File(path) as file:
        counts = file["cube"][...]
    top_left, top_right, _, bottom_left = corners[:, ::-1]
    matrix = np.column_stack([bottom_left - top_left, top_right - top_left]) / ROI_SIZE_PX
    offset, shape = top_left + matrix.sum(axis=1) / 2, (ROI_SIZE_PX, ROI_SIZE_PX)
    return [ndimage.affine_transform(band, matrix, offset, shape, np.float32, order=1) for band in counts]


def main():
    cv2.setNumThreads(1)  # Both sides get one core; a study spreads its cubes over them all.
    rig = CalibratedRig(PAPER_FRAME_SHAPE)
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{number}.h5") for number in range(CUBES)]
        for number, path in enumerate(paths):
            cube = rig.capture(HandScene(f"V{number}", ("left", "right")[number % 2], 1, 1), PAPER_BANDS_NM)
            write_cube(path, cube)
        corners = {path: ours(path).placement.corners for path in paths}
        compare(
            "ROIs of a simulated cube, located, corrected and followed (target: 3x)",
            median_s(lambda: [ours(path) for path in paths]) / CUBES,
            "whole cube by h5py, warped by SciPy",
            median_s(lambda: [plainly(path, corners[path]) for path in paths], 3) / CUBES,
        )
    frame = cube.band(cube.nearest_band(760))
    for side_px in (256, 1002, 3169):
        image = cv2.resize(frame, (side_px, side_px), interpolation=cv2.INTER_AREA)
        print(f"Locating in {side_px}x{side_px} pixels: {duration(median_s(lambda i=image: locate(i), 21))}")


if __name__ == "__main__":
    main()
