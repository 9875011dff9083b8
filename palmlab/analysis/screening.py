"""What is wrong with an imported image, and which units its values are in.

A capture is judged by the rig's own rules. Another device's image cannot be held to those, nor taken again,
so it is left out only where it shows no palm, and is otherwise used with its doubt on record.
"""

from collections.abc import Sequence
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

import numpy as np

from palmlab.core.arrays import Array, Floats
from palmlab.core.cube import Cube
from palmlab.core.errors import RoiError
from palmlab.core.labels import HANDS, Hand
from palmlab.core.records import CubeRecord, Verdict
from palmlab.recognition.roi.extract import Extraction
from palmlab.recognition.roi.locate import locate
from palmlab.recognition.roi.resample import cut_nearest, finite, resized
from palmlab.storage.slot_file import SlotFile, Slots

# The share of the variance that two grey levels explain: 0.81 and up in whole hands, 0.67 in a typical crop.
_TWO_TONED = 0.75
# A frame's range of values over its palm's: 3.9 and up in whole hands, under 2 where creases pass for gaps.
_LEAST_OUTLINE_CONTRAST = 2.5
_LEAST_RELIEF = 0.002  # As a share of the mean. The smoothest real palm that was measured has 0.0027.
_MOST_FRACTION = 4  # Glare can take a reflectance well past 1.
_RECORD = np.dtype([("flaw", "u1"), ("units", "u1"), ("hand", "u1")])


class Flaw(IntEnum):
    """What is wrong with an image, whatever its label. From `BLANK` on, it shows no palm to compare."""

    NONE = 0
    DOUBTFUL_ROI = 1
    NO_SKIN = 2
    EMPTY_BAND = 3
    BLANK = 4
    WHOLE_HAND = 5
    NO_ROI = 6


class Units(IntEnum):
    """The scale of a cube's values. Files from other tools seldom state it, so their type stands in."""

    REFLECTANCE = 0
    FRACTIONS = 1
    COUNTS = 2
    BYTES = 3

    @property
    def word(self) -> str:
        """What the user calls them."""
        return ("reflectance", "fractions", "counts", "8-bit")[self]


_REASONS = {
    Flaw.DOUBTFUL_ROI: "The gaps between the fingers are unclear, so the ROI may be misplaced.",
    Flaw.NO_SKIN: "The ROI shows no texture of skin: it may be noise, or out of focus.",
    Flaw.EMPTY_BAND: "At least one band has no values on the palm, and will look like an error of that band.",
    Flaw.BLANK: "The ROI is blank: it shows no texture of skin in any band.",
    Flaw.WHOLE_HAND: "This is a whole hand, but was imported as an ROI. Import it as a whole hand.",
    Flaw.NO_ROI: "No palm could be located.",
}


class Screening(NamedTuple):
    """An image's flaw and units, and the hand that the locator saw, if it could tell."""

    flaw: Flaw = Flaw.NONE
    units: Units = Units.REFLECTANCE
    hand: Hand | None = None

    @property
    def reason(self) -> str:
        """The flaw in words."""
        return _REASONS.get(self.flaw, "")

    def wrong_hand(self, labelled: Hand | None) -> str:
        """Return how the hand that was seen contradicts the label, or nothing."""
        wrong = labelled and self.hand not in (None, labelled)
        return f"This looks like a {self.hand} hand, but is labelled {labelled}." if wrong else ""

    def verdict(self, labelled: Hand | None) -> tuple[Verdict, str]:
        """Return the verdict for an image with this label, and its reason."""
        if self.flaw >= Flaw.BLANK:
            return "retake", self.reason
        reason = f"{self.reason} {self.wrong_hand(labelled)}".strip()
        return "doubtful" if reason else "pass", reason


def screen(cube: Cube, extraction: Extraction | None) -> Screening:
    """Screen a cube, given its ROIs, or None if it has none."""
    if extraction is None:
        return Screening(Flaw.NO_ROI)
    rois, placement, flaw = extraction.rois, extraction.placement, Flaw.NONE
    if placement is None and _is_whole_hand(cube, rois):
        flaw = Flaw.WHOLE_HAND
    elif not _shows_skin(rois):
        flaw = Flaw.BLANK if placement or max(map(_relief, rois)) < _LEAST_RELIEF else Flaw.NO_SKIN
    elif not rois.any(axis=(1, 2)).all():
        flaw = Flaw.EMPTY_BAND
    elif placement and placement.doubtful:
        flaw = Flaw.DOUBTFUL_ROI
    return Screening(flaw, _units(cube, rois), placement.hand if placement else None)


def _units(cube: Cube, rois: Floats) -> Units:
    if cube.references is not None or cube.info.values == "reflectance":
        return Units.REFLECTANCE
    if cube.dtype.kind == "f" and np.abs(rois).mean() <= _MOST_FRACTION:
        return Units.FRACTIONS
    return Units.BYTES if cube.dtype.itemsize == 1 else Units.COUNTS


def _shows_skin(rois: Floats) -> bool:
    from palmlab.recognition.matchers.orientation import code  # Loads Numba.

    middle_first = np.roll(np.arange(len(rois)), -(len(rois) // 2))
    return any(code.shows_skin(code.encode(rois[band, None]))[0] for band in middle_first)


def _relief(roi: Floats) -> float:
    """How far a typical block of 4x4 pixels lies from the mean of its neighbours."""
    blocks = resized(roi, 32, 32)
    around = (blocks[:-2, 1:-1] + blocks[2:, 1:-1] + blocks[1:-1, :-2] + blocks[1:-1, 2:]) / 4
    return float(np.median(np.abs(blocks[1:-1, 1:-1] - around)) / (np.abs(blocks).mean() or 1))


def _is_whole_hand(cube: Cube, rois: Floats) -> bool:
    """The locator is slow, and finds gaps in some creases, so the image must also have a hand's outline."""
    band, square = len(rois) // 2, cube.shape[1] == cube.shape[2]
    if square and _explained_by_two_tones(resized(rois[band], 32, 32)) < _TWO_TONED:
        return False
    image = finite(cube.corrected(band))
    try:
        placement = locate(image, thorough=not square)
    except RoiError:
        return False
    whole, palm = (np.ptp(np.quantile(part, [0.1, 0.9])) for part in (image, cut_nearest(image, placement)))
    return bool(whole > _LEAST_OUTLINE_CONTRAST * palm) and not placement.doubtful


def _explained_by_two_tones(image: Floats) -> float:
    """Otsu's measure."""
    values = np.sort(image, axis=None) - image.mean(dtype=np.float64)
    below = np.arange(1, len(values))
    between = np.cumsum(values)[:-1] ** 2 / (below * (len(values) - below))
    return float(between.max() / (values.var() or 1))


class Screenings:
    """The screenings of a study's imported cubes, which are cached beside their ROIs."""

    def __init__(self, cache_folder: Path) -> None:
        self._file = SlotFile(cache_folder / "screenings.slots", _RECORD)

    def lacking(self, records: Sequence[CubeRecord]) -> Array:
        """Return which of these cubes are imported, and not yet screened."""
        return _imported(records) & ~self._file.has_intact(Slots.of(records))

    def write(self, records: Sequence[CubeRecord], screenings: Sequence[Screening]) -> None:
        """Store the screenings of those cubes that are imported."""
        if (imported := _imported(records)).any():
            rows = np.array([(s.flaw, s.units, (None, *HANDS).index(s.hand)) for s in screenings], _RECORD)
            self._file.write(Slots.of(records).pick(imported), rows[imported, None])

    def read(self, records: Sequence[CubeRecord]) -> list[Screening]:
        """Return each cube's screening. One that a rig has judged has no flaw, and is in reflectance."""
        rows, slots = np.zeros(len(records), _RECORD), Slots.of(records)
        if (stored := self._file.has_intact(slots)).any():
            rows[stored] = self._file.read(slots.pick(stored))
        kinds = {
            row: Screening(Flaw(row[0]), Units(row[1]), (None, *HANDS)[row[2]]) for row in set(rows.tolist())
        }
        return [kinds[row] for row in rows.tolist()]


def _imported(records: Sequence[CubeRecord]) -> Array:
    return np.array([record.origin == "imported" for record in records], bool)
