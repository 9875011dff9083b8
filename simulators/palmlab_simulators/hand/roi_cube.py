"""The ROI of a placed hand, made without its frames: for studies of thousands of cubes."""

from collections.abc import Sequence

import numpy as np

from palmlab.core.arrays import Floats
from palmlab.core.cube import ArrayCube, Cube, CubeInfo
from palmlab.core.labels import Hand, subject_key
from palmlab.core.references import References
from palmlab_simulators.hand.chance import generator
from palmlab_simulators.hand.optics import skin_appearance
from palmlab_simulators.hand.palm import palm_of
from palmlab_simulators.hand.placement import Placement
from palmlab_simulators.hand.surface import View, render

# Where the locator cuts, in units of the distance between the finger gaps. Simulators may not import
# it, so a test compares the two.
_SIDE, _TOP = 1.1, 0.15
_SIZE_PX = 128
_GAP_ERROR_MM = 0.3


def roi_cube(
    subject: str, hand: Hand, session: int, placement: int, wavelengths_nm: Sequence[float] | Floats
) -> Cube:
    """What a capture of `HandScene(subject, hand, session, placement)` would give, once cropped."""
    person, nm = subject_key(subject), np.array(wavelengths_nm, np.float64)
    palm, placed = palm_of(person, hand), Placement.of(person, hand, session, placement)
    rng = generator(person, hand, session, placement, "roi")
    gaps_mm = palm.anatomy.gaps_mm + rng.normal(0, _GAP_ERROR_MM, (2, 2))
    reflectance = render(palm, placed, _view(gaps_mm, hand)).reflectance(skin_appearance(placed.tissue, nm))
    counts = np.rint(reflectance * 3400 + 50 + 8 * rng.standard_normal(reflectance.shape, np.float32))
    flat = np.ones((len(nm), 2, 2), np.float32)
    references = References(50 * flat, 3450 * flat, _SIZE_PX // 2, np.empty((0, 2), np.int32))
    info = CubeInfo(origin="generated", simulated=True, cropped=True, full_scale_counts=4095)
    return ArrayCube(counts.clip(0, 4095).astype(np.uint16), nm, info, np.full(len(nm), 0.02), references)


def _view(gaps_mm: Floats, hand: Hand) -> View:
    across = gaps_mm[1] - gaps_mm[0]
    down = np.array([-across[1], across[0]])
    centre_mm = gaps_mm.mean(axis=0) + (_TOP + _SIDE / 2) * down
    sides_mm = _SIDE * np.column_stack([across if hand == "right" else -across, down])
    return View(centre_mm, sides_mm, (_SIZE_PX, _SIZE_PX))
