"""Follow the hand from band to band.

Each band is compared with a running mean of the bands before it, outwards from the one in which the
palm was located. Neighbours look alike even where creases give way to veins, and the mean keeps one
noisy band from leading the rest astray.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import cv2
import numpy as np

from palmlab.core.arrays import Array, Floats
from palmlab.core.cube import Cube
from palmlab.core.errors import RoiError
from palmlab.core.plan import ROI_SIZE_PX
from palmlab.recognition.roi.locate import locate
from palmlab.recognition.roi.placement import ROI_BOX, Box, Placement
from palmlab.recognition.roi.resample import binned, cut, finite, noise_level

_TRACKED = Box(width=1.35, top=-0.22, height=1.55)  # The gaps' ends show alike at every wavelength.
_SPAN_PX = 56  # Windows are binned to about this scale; lengths marked "bins" are in its pixels.
_RENEWAL = 0.3  # A clean band's share in the running mean.
_LEAST_LIKENESS, _SURE_LIKENESS = 0.3, 0.6
_CLEAR_SIGNAL_TO_NOISE = 30
_STILL_BINS = 0.04
_DOUBT_BINS = 0.12

Sighting = tuple[int, Floats, Floats, bool]


def follow(cube: Cube, placement: Placement, first_band: int) -> Iterator[Sighting]:
    """Yield each band's index, its ROI, the hand's (x, y) drift, and whether the palm was lost.

    `first_band` comes first, and `placement` is the palm's in it. A lost palm is absent from a clear band.
    """
    window = _Window(cube, placement)
    still = np.zeros(2)
    pixels = window.read(first_band, still)
    yield first_band, window.roi(pixels, still), still, False
    if cube.shape[0] == 1:
        return
    first = window.spectrum(pixels)
    for bands in (range(first_band + 1, cube.shape[0]), range(first_band - 1, -1, -1)):
        yield from _follow_outwards(window, bands, first)


def _follow_outwards(window: "_Window", bands: range, template: Array) -> Iterator[Sighting]:
    drift_px: Floats = np.zeros(2)
    for band in bands:
        look = _find(window, band, drift_px, template)
        found = look.likeness >= _LEAST_LIKENESS
        if found:
            # A step that noise could explain is not taken, so a still hand is cut as if it were not followed.
            doubt = np.sqrt(max(1 - look.likeness**2, 0)) / look.likeness
            if np.hypot(*(look.drift_px - drift_px)) > (_STILL_BINS + _DOUBT_BINS * doubt) * window.bin_px:
                drift_px = look.drift_px
            template = template + _RENEWAL * look.likeness**2 * (window.aligned(look) - template)
        lost = not found and window.is_clear(look.pixels)
        yield band, window.roi(look.pixels, drift_px - look.offset_px), drift_px, lost


def _find(window: "_Window", band: int, last_px: Floats, template: Array) -> "_Look":
    look = window.look(band, last_px, template)
    jumped = look.likeness >= _LEAST_LIKENESS and np.abs(look.drift_px - look.offset_px).max() > window.bin_px
    if jumped:
        look = window.look(band, look.drift_px, template)
    # The hand may have left the window, or one finger gap may have been taken for its neighbour.
    if look.likeness < (_SURE_LIKENESS if jumped else _LEAST_LIKENESS) and window.is_clear(look.pixels):
        with suppress(RoiError):
            found = locate(window.cube.corrected(band), thorough=False)
            afresh = window.look(band, (found.corners - window.placement.corners).mean(axis=0), template)
            return max(look, afresh, key=lambda one: one.likeness)
    return look


@dataclass(frozen=True, eq=False)
class _Look:
    pixels: Floats
    offset_px: Floats  # Whole pixels by which the window was moved.
    spectrum: Array
    drift_px: Floats
    likeness: float  # Correlation with the template.


class _Window:
    """An upright rectangle about the palm, which moves with it."""

    def __init__(self, cube: Cube, placement: Placement) -> None:
        self.cube, self.placement = cube, placement
        self.bin_px = max(1, round(placement.span_px / _SPAN_PX))
        outline = placement.outline(_TRACKED)
        self._corner = np.floor(outline.min(axis=0)) - 1
        columns, rows = np.ceil((outline.max(axis=0) + 2 - self._corner) / self.bin_px).astype(int).tolist()
        self._size = np.array([columns, rows]) * self.bin_px
        self._taper = np.outer(_taper(rows), _taper(columns))
        self._padded = (cv2.getOptimalDFTSize(rows), cv2.getOptimalDFTSize(columns))

    def read(self, band: int, offset_px: Floats) -> Floats:
        """Where the window leaves the frame, the frame's edge goes on."""
        frame = np.array(self.cube.shape[:0:-1])
        start = (self._corner + offset_px).astype(int)
        first = np.clip(start, 0, frame - 1)
        stop = np.clip(start + self._size, first + 1, frame)
        (left, top), (right, bottom) = first.tolist(), stop.tolist()
        pixels = finite(self.cube.corrected(band, slice(top, bottom), slice(left, right)))
        missing = self._size - (stop - first)
        if not missing.any():
            return pixels
        before = np.clip(first - start, 0, missing)
        return np.pad(pixels, np.column_stack([before, missing - before])[::-1], mode="edge")

    def spectrum(self, pixels: Floats) -> Array:
        """Of the fine detail, with strong edges tamed so that a fixed pad cannot outvote the skin."""
        small = binned(pixels, self.bin_px)
        detail = cv2.GaussianBlur(small, (5, 5), 0.9) - cv2.GaussianBlur(small, (13, 13), 2.5)
        strength = np.abs(detail)
        detail *= self._taper / (strength + 3 * strength.mean() + np.float32(1e-20))
        return np.fft.rfft2(detail, self._padded)

    def look(self, band: int, expected_px: Floats, template: Array) -> _Look:
        offset_px = np.round(expected_px)
        pixels = self.read(band, offset_px)
        spectrum = self.spectrum(pixels)
        agreement = np.fft.irfft2(spectrum * template.conj(), self._padded)
        _, peak, _, (column, row) = cv2.minMaxLoc(agreement)
        shift_bins = np.array([_summit(agreement[row], column), _summit(agreement[:, column], row)])
        energy = np.sqrt(_energy(spectrum) * _energy(template)) / agreement.size
        likeness = float(peak / energy) if energy > 0 else 0.0
        return _Look(pixels, offset_px, spectrum, offset_px + shift_bins * self.bin_px, likeness)

    def aligned(self, look: _Look) -> Array:
        x_bins, y_bins = (look.drift_px - look.offset_px) / self.bin_px
        down = np.exp(2j * np.pi * y_bins * np.fft.fftfreq(self._padded[0]))
        across = np.exp(2j * np.pi * x_bins * np.fft.rfftfreq(self._padded[1]))
        return np.asarray(look.spectrum * np.outer(down, across), np.complex64)

    def is_clear(self, pixels: Floats) -> bool:
        return bool(pixels.mean() > _CLEAR_SIGNAL_TO_NOISE * noise_level(pixels) / self.bin_px)

    def roi(self, pixels: Floats, shift_px: Floats) -> Floats:
        return cut(pixels, self.placement.moved(shift_px - self._corner), ROI_BOX, ROI_SIZE_PX)


def _taper(length: int) -> Floats:
    from_edge = np.minimum(np.arange(length), np.arange(length)[::-1]) + 0.5
    return np.asarray(np.sin(np.pi / 2 * np.minimum(from_edge / (0.1 * length), 1)) ** 2, np.float32)


def _energy(half_spectrum: Array) -> float:
    power = half_spectrum.real**2 + half_spectrum.imag**2
    return float(2 * power.sum() - power[:, 0].sum())


def _summit(circular: Floats, peak: int) -> float:
    """The signed position of the parabola's top through a peak and its neighbours."""
    length = len(circular)
    before, top, after = (float(circular[(peak + step) % length]) for step in (-1, 0, 1))
    bend = 2 * top - before - after
    return (peak + length // 2) % length - length // 2 + ((after - before) / (2 * bend) if bend > 0 else 0)
