"""Light sources, and the images that a device would take by them, formed from a cube's bands."""

import threading
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np

from palmlab.core.arrays import Floats, Integers

FARTHEST_FROM_A_BAND_NM = 30.0  # Skin's narrowest features are about as wide.

_NEGLIGIBLE = 1e-6  # Of an image: less than the ROIs' own rounding.
_HELD_BYTES = 1_500_000_000
_ROIS_IN_CACHE = 8


@dataclass(frozen=True, eq=False)
class Source:
    """A light as a camera sees it: the `shares` of its signal, which sum to 1, at ascending `lines_nm`.

    `noise` is each pixel's, as a share of the image's mean.
    """

    name: str
    centre_nm: float
    lines_nm: Floats
    shares: Floats
    price: float | None = None
    noise: float = 0.0

    @classmethod
    def of(cls, name: str, lines_nm: Floats, power: Floats, price: float | None = None) -> Self:
        """Return the source with this spectral power, in any unit. Its centre is the spectrum's mean."""
        energy = power * (np.gradient(lines_nm) if len(lines_nm) > 1 else 1)
        shares = energy / energy.sum()
        return cls(name, round(float(shares @ lines_nm), 1), lines_nm, shares, price)

    @classmethod
    def gaussian(
        cls, name: str, centre_nm: float, fwhm_nm: float, lines_nm: Floats, price: float | None = None
    ) -> Self:
        """Return a source with a Gaussian spectrum, sampled at `lines_nm`."""
        power = np.exp2(-((2 * (lines_nm - centre_nm) / fwhm_nm) ** 2))
        return replace(cls.of(name, lines_nm, power, price), centre_nm=centre_nm)

    def seen_by(self, response: Callable[[Floats], Floats], snr: float | None) -> Self | None:
        """Return it as seen by a camera whose `response` is at most 1, or None if that is blind to it.

        `snr` holds where the response is 1. Elsewhere it falls as the root of the signal, as shot noise does.
        """
        seen = self.shares * response(self.lines_nm)
        if (signal := float(seen.sum())) < _NEGLIGIBLE:
            return None
        return replace(self, shares=seen / signal, noise=1 / (snr * signal**0.5) if snr else 0.0)

    def shifted(self, shift_nm: float) -> Self:
        """Return a copy with its spectrum moved."""
        return replace(self, lines_nm=self.lines_nm + shift_nm)

    def unmeasured(self, bands_nm: Floats) -> float:
        """Return the share of the signal that lies beyond the ends of these bands, or far from any."""
        apart_nm = np.abs(self.lines_nm[:, None] - bands_nm).min(axis=1)
        beyond = (self.lines_nm < bands_nm[0]) | (self.lines_nm > bands_nm[-1])
        return float(self.shares @ (apart_nm > np.where(beyond, 5, FARTHEST_FROM_A_BAND_NM)))

    def weights(self, bands_nm: Floats) -> Floats:
        """Return each band's share of the image. Between two bands, reflectance is taken to run straight.

        >>> Source.of("laser", np.array([785.0]), np.ones(1)).weights(np.array([770, 780, 800])).tolist()
        [0.0, 0.75, 0.25]
        """
        weights = np.array(
            [self.shares @ np.interp(self.lines_nm, bands_nm, one) for one in np.eye(len(bands_nm))]
        )
        weights[weights < _NEGLIGIBLE] = 0
        return np.asarray(weights / weights.sum(), np.float32)


class LitRois:
    """Every sample's ROI under each source. `band_rois(band)` gives them in one of `bands_nm`.

    Neighbouring sources are formed together, so that a band is read once for several. Threads may share it.
    """

    def __init__(
        self, band_rois: Callable[[int], Floats], bands_nm: Floats, sources: Sequence[Source]
    ) -> None:
        self._band_rois, self._sources = band_rois, sources
        self.weights = np.array([source.weights(bands_nm) for source in sources])
        self._ready: dict[int, Floats] = {}
        self._formed: set[int] = set()
        self._lock = threading.Lock()

    def __call__(self, source: int) -> Floats:
        """Return (sample, 128, 128) ROIs with the camera's noise, which is the same at every call."""
        with self._lock:
            if source not in self._ready:
                self._form(source)
            rois = self._ready.pop(source)
        if noise := self._sources[source].noise:
            _add_noise(rois, noise, zlib.crc32(self._sources[source].name.encode()))
        return rois

    def mixed(self, cube_rois: Callable[[Integers], Floats], samples: Integers) -> Floats:
        """Return some samples' (sample, source, 128, 128) ROIs, without noise."""
        cubes = (cube_rois(samples[place, None])[0] for place in range(len(samples)))
        return np.array([np.tensordot(self.weights, cube, 1) for cube in cubes])

    def _form(self, source: int) -> None:
        first = int(np.flatnonzero(self.weights[source])[0])
        rois = self._band_rois(first)
        ahead = 0 if source in self._formed else _HELD_BYTES // rois.nbytes - len(self._ready) - 1
        following = range(source + 1, min(source + 1 + ahead, len(self.weights)))
        group = [source, *(one for one in following if one not in self._formed)]
        sums = {one: np.zeros_like(rois) for one in group}
        for band in np.flatnonzero(self.weights[group].any(axis=0)).tolist():
            values = rois if band == first else self._band_rois(band)
            lit = [(sums[one], self.weights[one, band]) for one in group if self.weights[one, band]]
            for start in range(0, len(values), _ROIS_IN_CACHE):
                part = slice(start, start + _ROIS_IN_CACHE)
                for total, weight in lit:
                    total[part] += weight * values[part]
        self._ready |= sums
        self._formed.update(group)


def _add_noise(rois: Floats, noise: float, seed: int) -> None:
    """Each row is cut from one long run of noise, which is ten times quicker than drawing it anew."""
    rows, rng = (
        np.lib.stride_tricks.sliding_window_view(_noise_run(), rois.shape[2]),
        np.random.default_rng(seed),
    )
    for roi in rois:
        roi += rows[rng.integers(len(rows), size=len(roi))] * np.float32(noise * abs(roi.mean()))


@cache
def _noise_run() -> Floats:
    return np.random.default_rng(0).standard_normal(2**21, np.float32)
