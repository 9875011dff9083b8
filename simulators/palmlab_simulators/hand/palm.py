"""All that stays the same about one hand, from placement to placement and from study to study."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from palmlab.core.arrays import Floats
from palmlab.core.labels import Hand
from palmlab_simulators.hand import canvas, lines, veins
from palmlab_simulators.hand.anatomy import Anatomy
from palmlab_simulators.hand.chance import generator
from palmlab_simulators.hand.optics import Layer

# x, y, half-widths in x and y, and height, in mm: the ball of the thumb, the heel, the pads under the
# fingers, and the hollow between them.
_MOUNDS = np.array(
    [
        (28, 24, 15, 21, 11),
        (-27, 22, 12, 25, 8),
        (-27, -30, 9, 8, 3),
        (-3, -37, 9, 8, 3),
        (25, -33, 11, 9, 4),
        (-1, -2, 15, 18, -4),
    ]
)
_MIDDLE_OF_PALM_MM = np.mgrid[-30:30, -40:20].astype(np.float32)


@dataclass(frozen=True, eq=False)
class Palm:
    """Maps on the canvas, with the fingers at rest."""

    anatomy: Anatomy
    layers: Floats  # Indexed by `Layer`.
    form_mm: Floats  # Distance outside the palm's outline, and height of its mounds.


@lru_cache(maxsize=4)  # 8 MB each.
def palm_of(person: str, hand: Hand) -> Palm:
    anatomy, rng = Anatomy.of(person, hand), generator(person, hand, "palm")
    mounds_mm = _mounds_mm(anatomy, rng)
    layers = {
        Layer.CREASES: lines.creases(anatomy, rng),
        Layer.WRINKLES: lines.wrinkles(anatomy, rng),
        Layer.SHALLOW_VEINS: veins.shallow_veins(anatomy, rng),
        Layer.DEEP_VEINS: veins.deep_veins(anatomy, rng),
        Layer.BLOOD: 0.1 * canvas.mottle(rng, 3) + 0.12 * canvas.mottle(rng, 11) + 0.03 * mounds_mm,
        Layer.MELANIN: 0.012 * canvas.mottle(rng, 2) + 0.03 * canvas.mottle(rng, 16),
        Layer.WATER: 0.03 * canvas.mottle(rng, 5) + 0.06 * canvas.mottle(rng, 14),
    }
    outside_mm = canvas.distance_outside_mm(canvas.smooth(anatomy.outline_mm, closed=True))
    height_mm = mounds_mm - 1.6 * canvas.blur(layers[Layer.CREASES], 2.0)
    maps = np.stack([layers[layer] for layer in Layer])
    # Measured spectra are averages over furrows and veins too, so each map has a mean of 0 on the palm.
    maps -= canvas.sample(maps, _MIDDLE_OF_PALM_MM).mean(axis=(1, 2), keepdims=True)
    return Palm(anatomy, maps, np.stack([outside_mm, height_mm]))


@lru_cache(maxsize=1)
def back_of(person: str, hand: Hand) -> Palm:
    """The other side, drawn as if seen through the hand: knuckles, finer wrinkles, and bolder veins."""
    palm, rng = palm_of(person, hand), generator(person, hand, "back")
    layers = palm.layers.copy()
    layers[Layer.CREASES] = lines.knuckles(palm.anatomy, rng)
    layers[Layer.WRINKLES] *= rng.uniform(0.4, 0.8)
    layers[Layer.SHALLOW_VEINS] = rng.uniform(1, 2) * veins.deep_veins(palm.anatomy, rng)
    layers -= canvas.sample(layers, _MIDDLE_OF_PALM_MM).mean(axis=(1, 2), keepdims=True)
    tendons = canvas.blank()
    for digit in palm.anatomy.digits:
        canvas.stroke(tendons, np.array([digit.base_mm, (0.3 * digit.base_mm[0], 55)]), 1, 7)
    return Palm(palm.anatomy, layers, np.stack([palm.form_mm[0], 1.5 * canvas.blur(tendons, 2)]))


def _mounds_mm(anatomy: Anatomy, rng: np.random.Generator) -> Floats:
    mounds = _MOUNDS * rng.normal(1, (0.06, 0.06, 0.1, 0.1, 0.2), _MOUNDS.shape)
    x, y, half_x, half_y, height = mounds.T[:, :, None]
    x_mm, y_mm = canvas.axes_mm()
    across = np.exp(-0.5 * ((x_mm / anatomy.proportions[0] - x) / half_x) ** 2)
    down = np.exp(-0.5 * ((y_mm / anatomy.proportions[1] - y) / half_y) ** 2)
    heights: Floats = np.einsum("mr,mc->rc", height * down, across).astype(np.float32)
    return heights
