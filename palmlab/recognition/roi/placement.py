"""Where a palm lies in an image, and the coordinates that its finger gaps define."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from palmlab.core.arrays import Floats
from palmlab.core.labels import Hand

Point = tuple[float, float]


@dataclass(frozen=True)
class Box:
    """A rectangle in palm coordinates, centred on the line midway between the gaps."""

    width: float
    top: float
    height: float


ROI_BOX = Box(width=1.0, top=0.13, height=1.0)


@dataclass(frozen=True)
class Placement:
    """The index-middle and ring-little gaps as (x, y) pixels, named as they lie with the fingers up.

    Palm coordinates (Zhang, Kong, You and Wong 2003) start midway between the gaps, in units of the
    distance between them: `across` runs to the right gap and `down` towards the wrist.

    >>> Placement((100.0, 50.0), (200.0, 50.0)).to_image([0.5, 1.0])
    array([200., 150.])
    """

    left_gap: Point
    right_gap: Point
    hand: Hand | None = None  # None when no thumb is in view.
    doubt: str = ""  # Why it may be wrong, and what to do: worth trying on a stored image, but not capturing.

    @property
    def doubtful(self) -> bool:
        return bool(self.doubt)

    @property
    def span_px(self) -> float:
        """The distance between the two gaps."""
        return math.dist(self.left_gap, self.right_gap)

    @property
    def corners(self) -> Floats:
        """The ROI's corners as (x, y) rows, clockwise from its top left."""
        return self.outline(ROI_BOX)

    @property
    def matrix(self) -> Floats:
        """The 2x3 map from (across, down) to (x, y)."""
        (left_x, left_y), (right_x, right_y) = self.left_gap, self.right_gap
        dx, dy = right_x - left_x, right_y - left_y
        return np.array([[dx, -dy, left_x + dx / 2], [dy, dx, left_y + dy / 2]])

    def is_other_than(self, expected: Hand | None) -> bool:
        """Return whether the thumb shows that this is not the `expected` hand."""
        return expected is not None and self.hand not in (None, expected)

    def to_image(self, palm_points: Floats | list[float]) -> Floats:
        """Return the (x, y) pixels of (across, down) points."""
        matrix = self.matrix
        return np.asarray(palm_points @ matrix[:, :2].T + matrix[:, 2])

    def to_palm(self, points: Floats) -> Floats:
        """Return the (across, down) of (x, y) pixels."""
        matrix = self.matrix
        return np.asarray((points - matrix[:, 2]) @ np.linalg.inv(matrix[:, :2]).T)

    def apart(self, other: Self) -> float:
        """Return how far the two put the same gap from each other, at most, in spans."""
        pairs = (self.left_gap, other.left_gap), (self.right_gap, other.right_gap)
        return max(math.dist(*pair) for pair in pairs) / self.span_px

    def outline(self, box: Box) -> Floats:
        """Return a box's corners as (x, y) rows, clockwise from its top left."""
        half, bottom = box.width / 2, box.top + box.height
        return self.to_image(np.array([[-half, box.top], [half, box.top], [half, bottom], [-half, bottom]]))

    def share_in_view(self, shape: tuple[int, ...]) -> float:
        """How much of the ROI lies inside an image of `shape`."""
        steps = (np.arange(20) + 0.5) / 20
        grid = np.meshgrid((steps - 0.5) * ROI_BOX.width, ROI_BOX.top + steps * ROI_BOX.height)
        points = self.to_image(np.stack(grid, axis=-1)) + 0.5
        return float(((points >= 0) & (points <= shape[::-1])).all(axis=-1).mean())

    def with_gaps(self, gaps: Floats) -> Self:
        """Return a copy with its gaps at these two (x, y) rows."""
        (left_x, left_y), (right_x, right_y) = gaps.tolist()
        return type(self)((left_x, left_y), (right_x, right_y), self.hand, self.doubt)

    def moved(self, shift_px: Floats) -> Self:
        """Return a copy that is shifted by (x, y)."""
        return self.with_gaps(np.array([self.left_gap, self.right_gap]) + shift_px)

    def scaled(self, factor: Floats | float) -> Self:
        """The same place in the image resized by `factor`, which may be an (x, y) pair."""
        return self.with_gaps((np.array([self.left_gap, self.right_gap]) + 0.5) * factor - 0.5)
