"""What makes a real camera's response uneven. Every figure is a placeholder: no data sheet was found."""

from dataclasses import dataclass

import cv2
import numpy as np

from palmlab.core.arrays import Floats

_PATTERN_SIGMAS_PX = (1.0, 4.0)  # Features about 2 and 10 pixels wide.
_DUST_RADIUS = (0.004, 0.016)  # Of the frame's shorter side: specks on the window, out of focus.
_DUST_SHADE = (0.03, 0.12)
# Silicon grows clear in the infrared, and light that crosses the chip twice interferes with itself.
_FRINGES_AT_NM, _FRINGE_STRENGTH = (720, 850, 1000), (0, 0.5, 1)
_SILICON_INDEX = 3.6
_THICKNESS_NM, _THICKNESS_SPREAD_NM = 15_000.0, 350.0
_THICKNESS_KNOTS = 6
_FRINGE_GRID_PX = 250


@dataclass(frozen=True)
class Flaws:
    """How uneven the response is. The default is an even one."""

    fixed_pattern: float = 0.0  # Root mean square, as a share.
    dust_specks: int = 0
    fringes: float = 0.0  # Their amplitude past 1000 nm, as a share.


class Unevenness:
    """One camera's gain pattern, dust and fringes."""

    def __init__(self, flaws: Flaws, shape: tuple[int, int], seed: int) -> None:
        pattern, dust, thickness = (np.random.default_rng([seed, part]) for part in (1, 2, 3))
        self._shape, self._fringes = shape, flaws.fringes
        self.fixed = _pattern(pattern, shape, flaws.fixed_pattern)
        for _ in range(flaws.dust_specks):
            _add_speck(dust, self.fixed)
        knots = thickness.normal(0, _THICKNESS_SPREAD_NM, (_THICKNESS_KNOTS,) * 2).astype(np.float32)
        grid = tuple(min(side, _FRINGE_GRID_PX) for side in shape[::-1])
        self._thickness_nm = _THICKNESS_NM + cv2.resize(knots, grid, interpolation=cv2.INTER_CUBIC)

    def fringes(self, wavelength_nm: float) -> Floats | None:
        """Return the gain that interference gives each pixel, or None where there is none."""
        amplitude = self._fringes * float(np.interp(wavelength_nm, _FRINGES_AT_NM, _FRINGE_STRENGTH))
        if not amplitude:
            return None
        phase = self._thickness_nm * np.float32(4 * np.pi * _SILICON_INDEX / wavelength_nm)
        return np.asarray(cv2.resize(1 + np.float32(amplitude) * np.cos(phase), self._shape[::-1]))


def _pattern(random: np.random.Generator, shape: tuple[int, int], spread: float) -> Floats:
    gain = np.ones(shape, np.float32)
    for sigma_px in _PATTERN_SIGMAS_PX if spread else ():
        blurred = cv2.GaussianBlur(random.standard_normal(shape, np.float32), (0, 0), sigma_px)
        blurred -= blurred.mean()
        gain += blurred * np.float32(spread / len(_PATTERN_SIGMAS_PX) ** 0.5 / blurred.std())
    return np.maximum(gain, 0)


def _add_speck(random: np.random.Generator, gain: Floats) -> None:
    centre = random.uniform(0, gain.shape)
    radius_px, shade = min(gain.shape) * random.uniform(*_DUST_RADIUS), random.uniform(*_DUST_SHADE)
    rows, columns = (
        np.arange(max(int(at - 2 * radius_px), 0), min(int(at + 2 * radius_px) + 1, side))
        for at, side in zip(centre, gain.shape, strict=True)
    )
    distance = np.hypot(rows[:, None] - centre[0], columns - centre[1]) / radius_px
    gain[np.ix_(rows, columns)] *= 1 - shade * np.exp(-(distance**4))
