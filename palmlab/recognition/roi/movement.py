"""How far a hand has moved, for the verdict and for a sweep that is under way."""

import cmath
import math

import numpy as np

from palmlab.core.arrays import Array, Floats
from palmlab.core.references import References
from palmlab.recognition.roi.placement import ROI_BOX, Placement
from palmlab.recognition.roi.registration import Follower, read_patch

MOST_MOVEMENT = 0.022  # Of the span between the finger gaps: about 1 mm.
_WATCH_MARGIN = 1.05  # A sweep that the verdict might pass is left to finish.
_FRAMES_TO_ALARM = 2


def movement_px(before: Placement, after: Placement, shape: tuple[int, ...]) -> float:
    """Return how far shift and turn took the ROI's corners, as a root mean square, in a frame of `shape`.

    A change of scale about the frame's centre is left out: a lens does that from band to band.
    """
    axis = complex(shape[1] - 1, shape[0] - 1) / 2
    was, now = (complex(*place.corners.mean(axis=0)) - axis for place in (before, after))
    old, new = (complex(*place.right_gap) - complex(*place.left_gap) for place in (before, after))
    to_corner_px = before.span_px * math.hypot(ROI_BOX.width, ROI_BOX.height) / 2
    return math.hypot(abs(now / abs(new / old) - was), to_corner_px * cmath.phase(new / old))


class MovementWatch:
    """Tells during a sweep that the hand has moved further than the verdict allows.

    It takes the palm's `placement` in the preview, and the references of the sweep's bands if there are any.
    """

    def __init__(self, placement: Placement, references: References | None = None) -> None:
        self._start, self._references = placement, references
        self._follower: Follower | None = None
        self._frames_off = 0
        self.moved_px = 0.0  # From the first clear frame to the last in which the palm was found.

    def moved_too_far(self, counts: Array, band: int) -> bool:
        """Take the next raw frame and its index in the sweep. A dark frame says nothing either way."""
        references = self._references

        def read(rows: slice, columns: slice) -> Floats:
            if references is None:
                return counts[rows, columns].astype(np.float32)
            return references.correct(counts[rows, columns], band, rows.start, columns.start)

        if self._follower is None:
            patch = read_patch(read, counts.shape, self._start)
            if patch.is_clear(self._start, has_offset=references is None):
                self._follower = Follower(patch, self._start, counts.shape)
            return False
        sighting = self._follower.look(read)
        if self._follower.accept(sighting):
            self.moved_px = movement_px(self._start, self._follower.placement, counts.shape)
            too_far = self.moved_px > _WATCH_MARGIN * MOST_MOVEMENT * self._start.span_px
            self._frames_off = self._frames_off + 1 if too_far else 0
        elif sighting.patch.is_clear(self._start, has_offset=references is None):
            self._frames_off += 1
        return self._frames_off >= _FRAMES_TO_ALARM
