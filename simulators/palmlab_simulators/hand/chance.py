"""Random numbers that are the same in every process, and smooth random fields."""

import hashlib
from dataclasses import dataclass
from typing import Self

import numpy as np

from palmlab.core.arrays import Floats


def generator(*key: str | int) -> np.random.Generator:
    text = "\n".join(str(part) for part in key)
    return np.random.default_rng(int.from_bytes(hashlib.sha256(text.encode()).digest()))


@dataclass(frozen=True, eq=False)
class Waves:
    """A smooth field over the hand, as a sum of plane waves, so that any view can evaluate it."""

    radians_per_mm: Floats
    phases: Floats
    amplitude: float

    @classmethod
    def draw(cls, rng: np.random.Generator, deviation: float, wavelength_mm: float) -> Self:
        count = 8
        radians_per_mm = rng.normal(0, np.sqrt(2) * np.pi / wavelength_mm, (count, 2))
        phases = rng.uniform(0, 2 * np.pi, (count, 1))
        amplitude = deviation * (2 / count) ** 0.5
        return cls(radians_per_mm.astype(np.float32), phases.astype(np.float32), amplitude)

    def at(self, points_mm: Floats) -> Floats:
        """The field at (2, row, column) points."""
        x, y = points_mm.reshape(2, -1)
        angles = self.radians_per_mm[:, :1] * x + self.radians_per_mm[:, 1:] * y + self.phases
        field: Floats = np.cos(angles, out=angles).sum(axis=0).reshape(points_mm.shape[1:])
        return self.amplitude * field
