"""What the simulated camera looks at."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from palmlab.core.arrays import Floats


class Scene(Protocol):
    def reflectance(self, wavelength_nm: float, time_s: float, shape: tuple[int, int]) -> Floats:
        """A float32 image of `shape`, `time_s` after the scene was put in view. Do not write to it.

        It is the mean over the passband about `wavelength_nm`: see `passband.py`.
        """


@dataclass(frozen=True)
class Target:
    """A flat reference: 0 is the lens cap, 1 a perfect white."""

    level: float

    def reflectance(self, wavelength_nm: float, time_s: float, shape: tuple[int, int]) -> Floats:
        return np.broadcast_to(np.float32(self.level), shape)
