"""Is this capture good enough to keep, and is the hand ready for one?"""

from dataclasses import dataclass

import cv2

from palmlab.core.arrays import Array
from palmlab.core.cube import Cube
from palmlab.core.errors import RoiError
from palmlab.core.labels import Hand
from palmlab.recognition.roi.extract import Extraction, extract
from palmlab.recognition.roi.locate import locate
from palmlab.recognition.roi.placement import Placement
from palmlab.recognition.roi.resample import binned


@dataclass(frozen=True, eq=False)
class Assessment:
    problems: tuple[str, ...]  # Empty for a pass.
    extraction: Extraction | None


@dataclass(frozen=True)
class FrameCheck:
    placement: Placement | None
    focus: float
    saturated_fraction: float
    prompt: str  # Empty when all is well.


def assess(cube: Cube, expected_hand: Hand | None) -> Assessment:
    try:
        extraction = extract(cube)
    except RoiError as error:
        return Assessment((f"No ROI: {error}",), None)
    wrong = _wrong_hand(extraction.placement, expected_hand)
    return Assessment((wrong,) if wrong else (), extraction)


def inspect_frame(counts: Array, full_scale_counts: int, expected_hand: Hand | None) -> FrameCheck:
    saturated = float((counts >= full_scale_counts).mean())
    small = binned(counts, 2)
    focus = float(cv2.Laplacian(small, -1).std() / max(small.mean(), 1))
    try:
        placement = locate(counts)
    except RoiError as error:
        return FrameCheck(None, focus, saturated, str(error))
    return FrameCheck(placement, focus, saturated, _wrong_hand(placement, expected_hand))


def _wrong_hand(placement: Placement | None, expected: Hand | None) -> str:
    if placement and expected and placement.hand not in (None, expected):
        return f"This looks like a {placement.hand} hand."
    return ""
