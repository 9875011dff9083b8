"""The panel that a hand lies on. The paper says only that it has pads, so every figure is a placeholder."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import cv2
import numpy as np

from palmlab.core.arrays import Floats
from palmlab_simulators.hand.chance import generator

FIELD_MM = 240.0  # Across the frame's shorter side.
# Rounded rectangles, mirrored for either hand: x and y from the frame's centre, half-sides, corner radius.
_FINGER_REST, _WRIST_REST, _SIDE_STOP = (0, -62, 84, 7, 4), (0, 98, 56, 7, 4), (72, 62, 7, 16, 5)
_PADS_MM = {
    "none": (),
    "apart": (_FINGER_REST, _WRIST_REST, _SIDE_STOP),
    "pegs": (_FINGER_REST, _WRIST_REST, _SIDE_STOP, (11, -23, 7, 7, 7), (34, -16, 7, 7, 7)),
    "to the gaps": ((0, -24, 84, 12, 4), _WRIST_REST, _SIDE_STOP),
}
_EDGE_MM = 1.5
_GRAINS_MM = (2.5, 7, 20)


@dataclass(frozen=True)
class Panel:
    """A matt ground with pads. Reflectances are those at 760 nm, where skin's is 0.35 to 0.6."""

    pads: Literal["none", "apart", "pegs", "to the gaps"] = "apart"
    pad_reflectance: float = 0.12
    ground_reflectance: float = 0.02
    texture: float = 0.0  # The deviation of the ground's log reflectance.
    tint: float = 0.0  # Log of the ground's reflectance at 1100 nm over that at 420 nm.
    seed: int = 0  # Of the texture.

    def image(self, wavelength_nm: float, shape: tuple[int, int]) -> Floats:
        """Return a new image of its reflectance, as an ideal lens would show it."""
        ground, pads = _maps(self, shape)
        image: Floats = ground * np.float32(np.exp(self.tint * (wavelength_nm - 760) / 680))
        image += pads
        return image


USUAL_PANEL = Panel()
SKIN_GREY = Panel(pad_reflectance=0.5, ground_reflectance=0.45, texture=0.2)


@lru_cache(maxsize=4)
def _maps(panel: Panel, shape: tuple[int, int]) -> tuple[Floats, Floats]:
    mm_per_px = FIELD_MM / min(shape)
    y_mm, x_mm = ((np.arange(side, dtype=np.float32) + 0.5 - side / 2) * mm_per_px for side in shape)
    outside_mm = np.full(shape, np.inf, np.float32)
    for x, y, half_x, half_y, radius in _PADS_MM[panel.pads]:
        across = np.abs(np.abs(x_mm) - x) - (half_x - radius)
        down = np.abs(y_mm - y)[:, None] - (half_y - radius)
        np.minimum(outside_mm, np.hypot(np.maximum(across, 0), np.maximum(down, 0)) - radius, out=outside_mm)
    padded = np.clip(0.5 - outside_mm / max(_EDGE_MM, mm_per_px), 0, 1)
    ground = (1 - padded) * panel.ground_reflectance
    if panel.texture:
        ground *= np.exp(panel.texture * np.tanh(_blotches(panel.seed, shape) / 2) * 2)
    return ground, padded * panel.pad_reflectance


def _blotches(seed: int, shape: tuple[int, int]) -> Floats:
    """With a deviation near 1."""
    rng, field = generator(seed, "ground"), np.zeros(shape, np.float32)
    for grain_mm in _GRAINS_MM:
        coarse = rng.standard_normal((round(FIELD_MM / grain_mm),) * 2, np.float32)
        field += cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC) / np.float32(1.5)
    return field
