"""The ROI of a placed hand, made without its frames: for studies of thousands of cubes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from palmlab.core.arrays import Counts, Floats
from palmlab.core.cube import ArrayCube, Cube, CubeInfo
from palmlab.core.labels import Hand, subject_key
from palmlab.core.plan import ROI_SHAPE
from palmlab.core.references import References
from palmlab_simulators.hand.chance import generator
from palmlab_simulators.hand.fakes import appearance
from palmlab_simulators.hand.lens import defocus_mm
from palmlab_simulators.hand.palm import palm_of
from palmlab_simulators.hand.placement import Posture
from palmlab_simulators.hand.surface import View, render
from palmlab_simulators.light_path import Light
from palmlab_simulators.scene import Scene, Target
from palmlab_simulators.sensor import OFFSET_COUNTS, Sensor

# Where the locator cuts, in units of the distance between the finger gaps. Simulators may not import
# it, so a test compares the two.
_SIDE, _TOP = 1.0, 0.13
_GAP_ERROR_MM = 0.4
_FULL_SCALE_COUNTS = 2**Sensor.bits - 1
_WHITE_COUNTS = 0.8 * _FULL_SCALE_COUNTS
_LONGEST_EXPOSURE_S = 0.25  # As in a default calibration, which leaves both ends of the spectrum dim.
_TRIAL_EXPOSURE_S = 0.002
_REFERENCE_BIN_PX = 16


@dataclass(frozen=True, eq=False)
class _Still:
    image: Floats

    def reflectance(self, wavelength_nm: float, time_s: float, shape: tuple[int, int]) -> Floats:
        return self.image


def roi_cube(
    subject: str, hand: Hand, session: int, placement: int, wavelengths_nm: Sequence[float] | Floats
) -> Cube:
    """What a capture of `HandScene(subject, hand, session, placement)` would give, once cropped."""
    person, bands_nm = subject_key(subject), np.array(wavelengths_nm, np.float64)
    palm, placed = palm_of(person, hand), Posture.of(person, hand, session, placement)
    rng = generator(person, hand, session, placement, "roi")
    view = _view(palm.anatomy.gaps_mm + rng.normal(0, _GAP_ERROR_MM, (2, 2)), hand)
    images = render(palm, placed, view).reflectance(appearance("skin", placed.tissue, bands_nm))
    mm_per_px = float(np.hypot(*view.sides_mm[:, 0])) / ROI_SHAPE[1]
    for image, wavelength_nm in zip(images, bands_nm, strict=True):
        if sigma_px := defocus_mm(wavelength_nm) / mm_per_px:
            cv2.GaussianBlur(image, (0, 0), sigma_px, image)

    exposures_s, references = _calibration(tuple(bands_nm))
    sensor = Sensor(ROI_SHAPE, seed=int(rng.integers(2**63)))
    bands = zip(map(_Still, images), bands_nm, exposures_s, strict=True)
    counts = np.stack([_expose(sensor, *band) for band in bands])
    # A cut ROI has had its bad pixels patched.
    for row, column in (*sensor.hot_pixels, *sensor.dead_pixels):
        counts[:, row, column] = counts[:, row, column ^ 1]
    info = CubeInfo(origin="generated", simulated=True, cropped=True, full_scale_counts=_FULL_SCALE_COUNTS)
    return ArrayCube(counts, bands_nm, info, np.array(exposures_s), references)


def _view(gaps_mm: Floats, hand: Hand) -> View:
    across = gaps_mm[1] - gaps_mm[0]
    down = np.array([-across[1], across[0]])
    centre_mm = gaps_mm.mean(axis=0) + (_TOP + _SIDE / 2) * down
    sides_mm = _SIDE * np.column_stack([across if hand == "right" else -across, down])
    return View(centre_mm, sides_mm, ROI_SHAPE)


@lru_cache(maxsize=2)
def _calibration(wavelengths_nm: tuple[float, ...]) -> tuple[tuple[float, ...], References]:
    """Exposures that bring white to the same level in every band, and the references at those."""
    sensor = Sensor(ROI_SHAPE)
    trials = (_expose(sensor, Target(1), nm, _TRIAL_EXPOSURE_S).mean() for nm in wavelengths_nm)
    needed_s = (_TRIAL_EXPOSURE_S * _WHITE_COUNTS / (float(mean) - OFFSET_COUNTS) for mean in trials)
    exposures_s = tuple(min(exposure_s, _LONGEST_EXPOSURE_S) for exposure_s in needed_s)

    def reference(level: float) -> Floats:
        steps = zip(wavelengths_nm, exposures_s, strict=True)
        frames = np.array([_expose(sensor, Target(level), *step) for step in steps], np.float32)
        blocks = ROI_SHAPE[0] // _REFERENCE_BIN_PX
        tiled = frames.reshape(-1, blocks, _REFERENCE_BIN_PX, blocks, _REFERENCE_BIN_PX)
        # The median leaves out the bad pixels.
        return np.asarray(np.median(tiled, axis=(2, 4)))

    return exposures_s, References(reference(0), reference(1), _REFERENCE_BIN_PX, np.empty((0, 2), np.int32))


def _expose(sensor: Sensor, scene: Scene, wavelength_nm: float, exposure_s: float) -> Counts:
    return sensor.expose(Light({wavelength_nm: 1.0}, 1.0, scene, 0.0, exposure_s))
