"""Tell the back of a hand from its palm.

Both sides crease at the fingers' middle joints. Only a palm creases as deeply at their bases, and has lines
across it. Where the middle joints show no creases, the side cannot be told, and a palm is assumed.
"""

from functools import partial

import cv2
import numpy as np

from palmlab.core.arrays import Floats, Integers
from palmlab.core.cube import Cube
from palmlab.recognition.roi.placement import Box, Placement
from palmlab.recognition.roi.resample import cut, finite, part_about

BACK_OF_HAND = "This looks like the back of a hand. Turn the palm to the camera."

CREASES_NM = 550  # Blood darkens them most in the green, and veins are hidden there.
_PX_PER_SPAN, _FLANK_PX = 100, 3
_HAND = Box(width=1.4, top=-0.9, height=1.95)
# Down from the gaps, in spans.
_MIDDLE_JOINTS, _BASES, _PALM_LINES = (-0.85, -0.4), (-0.28, 0.14), (0.38, 1.0)
_FINGERS_ACROSS, _FINGER_HALF_WIDTH_PX = (-0.25, 0.25), 9
_LEANS = np.linspace(-0.3, 0.3, 9)
_LEAST_JOINT_DEPTH = 0.015
_MOST_BASE, _MOST_PALM = 0.55, 0.8  # As shares of the middle joints' depth.


def shows_back(cube: Cube, placement: Placement, located_band: int) -> bool:
    """Return whether the hand at `placement` plainly lacks a palm's creases."""
    band = located_band if np.isnan(cube.wavelengths_nm).all() else cube.nearest_band(CREASES_NM)
    part, inside = part_about(partial(cube.corrected, band), cube.shape[1:], placement, _HAND)
    hand = cut(finite(part), inside, _HAND, round(_HAND.width * _PX_PER_SPAN))
    joints, bases, palm = _crease_depths(hand)
    return joints > _LEAST_JOINT_DEPTH and bases < _MOST_BASE * joints and palm < _MOST_PALM * joints


def _crease_depths(hand: Floats) -> tuple[float, float, float]:
    """How much darker than the skin creases are: at the middle joints, at the bases, on the palm."""
    hand = np.asarray(cv2.blur(hand, (5, 1)))
    skin = float(np.median(hand[_rows(_PALM_LINES), 30:-30]))
    if skin <= 0:
        return 0, 0, 0
    # A crease is darker than both of its sides, which the edge of a pad or a ring is not.
    flanks = np.minimum(np.roll(hand, _FLANK_PX, axis=0), np.roll(hand, -_FLANK_PX, axis=0))
    depth = (flanks - hand) / np.maximum(flanks, skin / 2)
    joints, bases = [], []
    for across in _FINGERS_ACROSS:
        courses = [_course(across, lean) for lean in _LEANS]
        strays = [np.abs(hand[course][_rows(_MIDDLE_JOINTS)] / skin - 1).mean() for course in courses]
        finger = depth[courses[int(np.argmin(strays))]]
        joints.append(_deepest(finger[_rows(_MIDDLE_JOINTS)]) if min(strays) < 0.25 else 0)
        bases.append(_deepest(finger[_rows(_BASES)]))
    return min(joints), min(bases), _deepest(depth[_rows(_PALM_LINES), 25:-25])


def _rows(down: tuple[float, float]) -> slice:
    return slice(*(round((end - _HAND.top) * _PX_PER_SPAN) for end in down))


def _course(across: float, lean: float) -> tuple[Integers, Integers]:
    """The rows and columns of a straight finger."""
    rows = np.arange(_rows(_BASES).stop)[:, None]
    middle = (across + _HAND.width / 2) * _PX_PER_SPAN - lean * (rows + _HAND.top * _PX_PER_SPAN)
    return rows, middle.round().astype(int) + np.arange(-_FINGER_HALF_WIDTH_PX, _FINGER_HALF_WIDTH_PX + 1)


def _deepest(depth: Floats) -> float:
    """A crease crosses most columns."""
    return float(np.median(depth.max(axis=0)))
