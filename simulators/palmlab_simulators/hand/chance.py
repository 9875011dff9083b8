"""Random numbers that are the same in every process, and smooth random fields."""

import hashlib
from dataclasses import dataclass
from typing import Self

import numpy as np

from palmlab.core.arrays import Floats

_WAVES = 6


def generator(*key: str | int) -> np.random.Generator:
    text = "\n".join(str(part) for part in key)
    return np.random.default_rng(int.from_bytes(hashlib.sha256(text.encode()).digest()))


@dataclass(frozen=True, eq=False)
class Waves:
    """A smooth field over the hand, as a sum of plane waves, so that any view can evaluate it."""

    terms: Floats  # (wave, 4): radians per mm along x and y, phase, amplitude.

    @classmethod
    def draw(cls, rng: np.random.Generator, deviation: float, wavelength_mm: float) -> Self:
        radians_per_mm = rng.normal(0, np.sqrt(2) * np.pi / wavelength_mm, (_WAVES, 2))
        phases = rng.uniform(0, 2 * np.pi, _WAVES)
        amplitudes = np.full(_WAVES, deviation * np.sqrt(2 / _WAVES))
        return cls(np.column_stack([radians_per_mm, phases, amplitudes]).astype(np.float32))

    def __add__(self, other: Self) -> Self:
        return type(self)(np.concatenate([self.terms, other.terms]))

    def at(self, points_mm: Floats) -> Floats:
        """The field at (2, row, column) points."""
        field: Floats = np.zeros_like(points_mm[0])
        for per_x, per_y, phase, amplitude in self.terms:
            field += amplitude * np.cos(per_x * points_mm[0] + per_y * points_mm[1] + phase)
        return field
