"""The shape of one person's hand, in millimetres.

The palm faces the viewer with its centre at the origin. x runs towards the thumb and y towards the
wrist, so a right hand appears as it does in an image, and a left hand mirrored.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from palmlab.core.arrays import Floats
from palmlab.core.labels import Hand
from palmlab_simulators.hand.chance import generator

# Little finger to thumb: x and y of the base, degrees from upright, length, radius at the base.
_DIGITS = np.array(
    [
        (-33.0, -37.0, -20.0, 60.0, 8.5),
        (-12.5, -46.0, -7.5, 74.0, 9.3),
        (10.0, -49.5, 2.0, 80.0, 9.8),
        (32.5, -45.5, 13.0, 72.0, 9.7),
        (49.0, 14.0, 43.0, 62.0, 12.8),
    ]
)
# The palm and forearm, from the little finger's base over the webs and down the thumb's side.
_OUTLINE = np.array(
    [
        (-39, -34), (-33, -39), (-23, -42), (-1, -49), (21, -49), (33, -47), (40, -42), (41.5, -27),
        (43, -12), (48, -2), (57, 8), (56, 23), (47, 37), (36, 49), (30, 59), (29, 75), (32, 110),
        (34, 170), (-34, 170), (-32, 110), (-29, 75), (-30, 58), (-37, 43), (-43, 18), (-43, -12),
    ]
)  # fmt: skip
_WEBS = [2, 4]  # Of the outline's points: between little and ring, and between middle and index.
_WEB_RISE_MM = 0.3  # Rounding fills the bottom of a gap.


@dataclass(frozen=True, eq=False)
class Digit:
    base_mm: Floats
    angle_rad: float
    length_mm: float
    radius_mm: float

    @property
    def along(self) -> Floats:
        return np.array([np.sin(self.angle_rad), -np.cos(self.angle_rad)])

    @property
    def across(self) -> Floats:
        return np.array([np.cos(self.angle_rad), np.sin(self.angle_rad)])

    def edge_x(self, y_mm: float, side: int) -> float:
        """Where the left (-1) or right (1) edge crosses a row near the base."""
        axis_x = self.base_mm[0] + (self.base_mm[1] - y_mm) * np.tan(self.angle_rad)
        return float(axis_x + side * self.radius_mm / np.cos(self.angle_rad))

    def points_mm(self, along_mm: Floats | float, across_mm: Floats | float) -> Floats:
        """(point, 2) positions on the hand."""
        return np.asarray(self.base_mm + np.outer(along_mm, self.along) + np.outer(across_mm, self.across))


@dataclass(frozen=True, eq=False)
class Anatomy:
    proportions: Floats  # Breadth and length, as multiples of the average hand's.
    outline_mm: Floats
    digits: tuple[Digit, ...]

    @classmethod
    def of(cls, person: str, hand: Hand) -> Self:
        """A person's two hands are nearly each other's mirror images."""
        shared, own = generator(person, "anatomy"), generator(person, hand, "anatomy")

        def vary(deviation: Floats | float, shape: tuple[int, ...]) -> Floats:
            return deviation * np.clip(shared.normal(size=shape) + 0.25 * own.normal(size=shape), -2, 2)

        proportions = 0.98 + vary(0.04, (1,)) + vary(0.02, (2,))
        outline_mm = (_OUTLINE + vary(0.7, _OUTLINE.shape)) * proportions
        table = _DIGITS + vary(np.array([0.25, 0.7, 1.0, 1.6, 0.15]), _DIGITS.shape)
        table[:, 3] *= proportions[1] + vary(0.02, (1,))
        table[:, 4] *= proportions[0] + vary(0.015, (1,))
        digits = tuple(
            Digit(np.array([x, y]) * proportions, np.radians(degrees), length_mm, radius_mm)
            for x, y, degrees, length_mm, radius_mm in table
        )
        return cls(proportions, outline_mm, digits)

    @property
    def gaps_mm(self) -> Floats:
        """The bottoms of the two finger gaps that an ROI is located from, the little finger's first."""
        webs_y = self.outline_mm[_WEBS, 1] - _WEB_RISE_MM
        pairs = zip(self.digits[0:4:2], self.digits[1:4:2], webs_y, strict=True)
        return np.array([((left.edge_x(y, 1) + right.edge_x(y, -1)) / 2, y) for left, right, y in pairs])
