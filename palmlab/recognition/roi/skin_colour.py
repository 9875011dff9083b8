"""Tell skin from what lies about it by its spectrum.

Each function takes a few bands as (band, row, column), with the locating band first.
"""

import cv2
import numpy as np

from palmlab.core.arrays import Floats

# Haemoglobin darkens the first and water the second. The last is for plans that have neither.
TELLING_NM = (550, 970, 660)
_GREEN_BELOW_NM, _WATER_NM = 600, (940, 1020)
# How far one hand's colour strays beyond the scatter on its palm, as a log ratio to the locating band:
# in full light, and more for each unit of log shade. Blood shows far more in the green than in the red.
_STRAY_GREEN, _STRAY_RED = (0.09, 0.15), (0.025, 0.06)
_SKIN_WITHIN, _GROUND_BEYOND = 2.2, 3.2  # In those strays.


def like_skin(bands: Floats, wavelengths_nm: Floats, palm: tuple[slice, slice]) -> Floats:
    """Return 1 where the spectrum has the shape that it has in `palm`, however bright, falling to 0."""
    levels = np.median(bands[:, *palm], axis=(1, 2))
    if len(levels) == 1 or levels[0] <= 0:
        return np.ones(bands.shape[1:], np.float32)
    lit = levels > 0
    logs = np.log(np.maximum(bands[lit] / levels[lit, None, None], 0.02))
    shade = np.clip(-logs[0], 0, 1)
    distance = np.zeros_like(shade)
    for colour, wavelength_nm in zip(logs[1:] - logs[0], wavelengths_nm[lit][1:], strict=True):
        stray, per_shade = (
            _STRAY_RED if min(wavelength_nm, wavelengths_nm[0]) >= _GREEN_BELOW_NM else _STRAY_GREEN
        )
        scatter = min(colour[palm].std(), 3 * np.median(np.abs(colour[palm])))  # Some of it may be ground.
        distance += (colour / (float(np.hypot(scatter, stray)) + per_shade * shade)) ** 2
    return np.asarray(np.clip((_GROUND_BEYOND - np.sqrt(distance)) / (_GROUND_BEYOND - _SKIN_WITHIN), 0, 1))


def likeliest_skin(bands: Floats, wavelengths_nm: Floats, radius: int) -> tuple[float, float] | None:
    """Return the (x, y) of the square with the most blood and water throughout. None if no band can tell."""
    in_water = (wavelengths_nm > _WATER_NM[0]) & (wavelengths_nm < _WATER_NM[1])
    weights = (wavelengths_nm < _GREEN_BELOW_NM) + 2.0 * in_water
    if not np.ptp(weights):
        return None
    smooth = np.maximum(np.stack([cv2.blur(band, (5, 5)) for band in bands]), 0)
    # A little is added, so that noise gives a black ground no colour.
    logs = np.log(smooth + 0.05 * smooth.mean(axis=(1, 2), keepdims=True) + 1e-30)
    absorbed = np.einsum("b,brc->rc", (weights.mean() - weights).astype(np.float32), logs)
    x, y = cv2.minMaxLoc(cv2.erode(absorbed, np.ones((2 * radius + 1,) * 2, np.uint8)))[3]
    return x, y
