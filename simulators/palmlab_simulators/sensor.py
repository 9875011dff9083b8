"""A 12-bit CCD under uneven light. No data sheet was found, so every figure is a placeholder."""

from typing import Protocol

import numpy as np

from palmlab.core.arrays import Counts, Floats
from palmlab.core.plan import PAPER_FRAME_SHAPE
from palmlab_simulators.flaws import Flaws, Unevenness
from palmlab_simulators.light_path import Light, photon_flux

OFFSET_COUNTS = 64.0
_EFFICIENCY_AT_NM = (420, 500, 600, 700, 800, 900, 960, 1000, 1050, 1100)
_EFFICIENCY = (0.45, 0.55, 0.65, 0.55, 0.38, 0.20, 0.11, 0.065, 0.025, 0.006)
_COUNTS_PER_S = 1.45e6  # For unit flux, efficiency and reflectance.
_ELECTRONS_PER_COUNT = 10.0
_READ_NOISE_COUNTS = 1.5
_DARK_COUNTS_PER_S = 4.0
_PIXEL_RESPONSE_SPREAD = 0.004
_PIXELS_PER_DEFECT = 50_000
_NOISE_OFFSETS = 1 << 16
_SIGNS = np.array([-1, 1], np.float32)


class ImageSource(Protocol):
    """What the simulated SDK reads its frames from."""

    shape: tuple[int, int]
    bits: int

    def expose(self, light: Light, gain: float, binning: tuple[int, int]) -> Counts:
        """The whole sensor, binned by (rows, columns). Do not write to it."""


class Sensor:
    """Counts from light, with noise, bad pixels and any `flaws`."""

    bits = 12

    def __init__(
        self, shape: tuple[int, int] = PAPER_FRAME_SHAPE, seed: int = 0, flaws: Flaws | None = None
    ) -> None:
        self.shape = shape
        self._random = np.random.default_rng(seed)
        pixels = shape[0] * shape[1]
        each = max(pixels // _PIXELS_PER_DEFECT, 1)
        defects = np.column_stack(np.unravel_index(self._random.choice(pixels, 2 * each, False), shape))
        self.hot_pixels, self.dead_pixels = defects[:each], defects[each:]
        self._hot_counts_per_s = self._random.uniform(3e3, 1e4, each).astype(np.float32)
        self._response = _illumination(shape) * (
            1 + np.float32(_PIXEL_RESPONSE_SPREAD) * self._random.standard_normal(shape, np.float32)
        )
        self._response[tuple(self.dead_pixels.T)] *= 0.05
        self._noise_pool = self._random.standard_normal(pixels + _NOISE_OFFSETS, np.float32)
        self._unevenness = Unevenness(flaws or Flaws(), shape, seed)
        self._response *= self._unevenness.fixed

    def expose(self, light: Light, gain: float = 1.0, binning: tuple[int, int] = (1, 1)) -> Counts:
        signal = _binned(self._signal(light), binning)
        if gain != 1:
            signal *= np.float32(gain)
        noise = signal * np.float32(gain / _ELECTRONS_PER_COUNT)
        noise += np.float32(_READ_NOISE_COUNTS**2)
        np.sqrt(noise, out=noise)
        self._randomise(noise)
        signal += noise
        signal += np.float32(OFFSET_COUNTS + 0.5)  # The cast below truncates.
        return np.clip(signal, 0, 2**self.bits - 1, out=signal).astype(np.uint16)

    def _signal(self, light: Light) -> Floats:
        first, *others = (self._lit(light, nm, share) for nm, share in light.shares.items())
        signal: Floats = sum(others, first)
        signal *= self._response
        signal += np.float32(_DARK_COUNTS_PER_S * light.exposure_s)
        signal[tuple(self.hot_pixels.T)] += self._hot_counts_per_s * light.exposure_s
        return signal

    def _lit(self, light: Light, wavelength_nm: float, share: float) -> Floats:
        efficiency = np.interp(wavelength_nm, _EFFICIENCY_AT_NM, _EFFICIENCY)
        rate = _COUNTS_PER_S * photon_flux(wavelength_nm) * efficiency * light.lamp_level
        reflectance = light.scene.reflectance(wavelength_nm, light.scene_time_s, self.shape)
        lit: Floats = reflectance * np.float32(rate * share * light.exposure_s)
        if (fringes := self._unevenness.fringes(wavelength_nm)) is not None:
            lit *= fringes
        return lit

    def _randomise(self, sigma: Floats) -> None:
        """Multiply by a random window on normal noise that was drawn once.

        Rows and columns get new signs too, or a search for motion would find the window's shift.
        """
        offset = self._random.integers(_NOISE_OFFSETS)
        sigma *= self._noise_pool[offset : offset + sigma.size].reshape(sigma.shape)
        sigma *= self._random.choice(_SIGNS, (sigma.shape[0], 1))
        sigma *= self._random.choice(_SIGNS, sigma.shape[1])


def _illumination(shape: tuple[int, int]) -> Floats:
    """Two lamps, one a little stronger, and a lens that darkens the corners."""
    y = np.linspace(-1, 1, shape[0], dtype=np.float32)[:, None]
    x = np.linspace(-1, 1, shape[1], dtype=np.float32)
    field: Floats = (1 - 0.12 * y**2) * (1 - 0.10 * x**2 + 0.04 * x)
    return field


def _binned(signal: Floats, binning: tuple[int, int]) -> Floats:
    if binning == (1, 1):
        return signal
    rows, columns = signal.shape[0] // binning[0], signal.shape[1] // binning[1]
    blocks = signal[: rows * binning[0], : columns * binning[1]].reshape(rows, binning[0], columns, -1)
    summed: Floats = blocks.sum(axis=(1, 3))
    return summed
