"""Register a frame to the frames before it: the palm's shift, turn and scale.

Each frame is compared with a running mean of the others. Neighbouring bands look alike even where creases
give way to veins, and the mean keeps one noisy band from leading the rest astray.
"""

from dataclasses import dataclass, field

import cv2
import numpy as np

from palmlab.core.arrays import Floats
from palmlab.recognition.roi.placement import Box, Placement
from palmlab.recognition.roi.resample import Reader, binned, finite, noise_level, warp

LEAST_LIKENESS, SURE_LIKENESS = 0.3, 0.6
_RENEWAL = 0.3  # A clean band's share in the running mean.
_CLEAR_SIGNAL_TO_NOISE = 30
_MOST_STEPS, _LONGEST_STEP_CELLS, _SETTLED_CELLS, _STILL_CELLS = 10, 3, 0.15, 0.05
_SIGNIFICANT = 6  # Chi-squared of four parameters that noise passes once in five.
_TO_CORNER = 0.7  # Of the ROI, in spans.


@dataclass(frozen=True)
class _Scale:
    """A grid in the palm's own coordinates, and the size of the detail that is kept on it."""

    box: Box
    cells_per_span: int
    sigmas_cells: tuple[float, float]
    cells_per_sample: float  # Smoothing makes about this many cells share their noise.

    def bin_px(self, placement: Placement) -> int:
        return max(1, round(placement.span_px / self.cells_per_span))


# The gaps' ends show alike at every wavelength, so the coarse grid, which finds the palm, holds them. The
# fine one leaves them out, since what shows through them stays put, and is too fine for the veins.
_COARSE = _Scale(Box(75 / 56, -0.22, 90 / 56), 56, (0.9, 2.5), 10)
_FINE = _Scale(Box(1.25, 0.1, 1.25), 92, (0.6, 0.9), 3)


@dataclass(frozen=True, eq=False)
class Patch:
    """An upright part of a frame about the palm."""

    pixels: Floats
    corner: Floats  # Its first pixel's (x, y).
    _binned: dict[int, Floats] = field(default_factory=dict)

    def binned(self, bin_px: int) -> Floats:
        if bin_px not in self._binned:
            self._binned[bin_px] = binned(self.pixels, bin_px)
        return self._binned[bin_px]

    def is_clear(self, placement: Placement, *, has_offset: bool = False) -> bool:
        """Whether a palm would stand out from the noise. Raw counts hold an offset, which is no light."""
        bin_px = _COARSE.bin_px(placement)
        small = self.binned(bin_px)
        signal = small.mean() - (np.percentile(small[::2, ::2], 1) if has_offset else 0)
        return bool(signal > _CLEAR_SIGNAL_TO_NOISE * noise_level(self.pixels) / bin_px)


def read_patch(read: Reader, shape: tuple[int, ...], placement: Placement) -> Patch:
    """Where the patch leaves a frame of `shape`, the frame's edge goes on."""
    outline = placement.outline(_COARSE.box)
    start = np.floor(outline.min(axis=0)).astype(int) - 1
    size = np.ceil(outline.max(axis=0)).astype(int) + 2 - start
    frame = np.array(shape[::-1])
    first = np.clip(start, 0, frame - 1)
    stop = np.clip(start + size, first + 1, frame)
    (left, top), (right, bottom) = first.tolist(), stop.tolist()
    pixels = finite(read(slice(top, bottom), slice(left, right)))
    if (missing := size - (stop - first)).any():
        before = np.clip(first - start, 0, missing)
        pixels = np.pad(pixels, np.column_stack([before, missing - before])[::-1], mode="edge")
    return Patch(pixels, start.astype(np.float64))


@dataclass(frozen=True, eq=False)
class _Fit:
    placement: Placement
    detail: Floats  # As it lies there.
    likeness: float  # Correlation with the running mean.
    has_moved: bool = False  # From where the palm last lay, by more than noise could explain.


@dataclass(frozen=True, eq=False)
class Sighting:
    """The palm's best fit in a frame, at both scales."""

    patch: Patch
    coarse: _Fit
    fine: _Fit | None = None

    @property
    def placement(self) -> Placement:
        return (self.fine or self.coarse).placement

    @property
    def likeness(self) -> float:
        return max(self.coarse.likeness, (self.fine or self.coarse).likeness)


class Follower:
    """Knows a palm's look and its last `placement`, starting from one patch of a frame of `shape`."""

    def __init__(self, patch: Patch, placement: Placement, shape: tuple[int, ...]) -> None:
        self.placement, self._shape = placement, shape
        self._coarse, self._fine = (_Template(scale, patch, placement) for scale in (_COARSE, _FINE))

    def look(self, read: Reader, expected: Placement | None = None) -> Sighting:
        """Find the palm in another frame, within about half a span of where it is `expected` or last lay."""
        place = expected or self.placement
        for _ in range(2):
            patch = read_patch(read, self._shape, place)
            detail = self._coarse.detail(patch, place)
            shift_cells, likeness = self._coarse.shift(detail)
            if likeness < LEAST_LIKENESS:
                return Sighting(patch, _Fit(place, detail, likeness))
            if abs(shift_cells) > 0.3:
                place = self._coarse.adjusted(place, shift_cells, 0)
            if abs(shift_cells) < 1:
                break
        coarse = _Fit(place, detail, likeness)
        fine = self._fine.fit(patch, place, self.placement)
        if not fine or fine.likeness < SURE_LIKENESS or abs(shift_cells) > 0.3:
            coarse = self._coarse.fit(patch, place, self.placement) or coarse
            again = self._fine.fit(patch, coarse.placement, self.placement)
            fine = max(filter(None, (fine, again)), key=lambda fit: fit.likeness, default=None)
        return Sighting(patch, coarse, fine)

    def accept(self, sighting: Sighting) -> bool:
        """Learn from a sighting, and return whether it showed the palm."""
        if sighting.likeness < LEAST_LIKENESS:
            return False
        coarse, fine = sighting.coarse, sighting.fine
        far = (
            np.abs(sighting.placement.corners - self.placement.corners).max() > 0.04 * self.placement.span_px
        )
        # A step that noise could explain is not taken, so a still hand is cut as if it were not followed.
        if far or (fine or coarse).has_moved:
            self.placement = sighting.placement
        self._coarse.learn(coarse.detail, coarse.likeness)
        if fine:
            self._fine.learn(fine.detail, fine.likeness)
        else:  # It must not be left behind by the changing look of the skin.
            self._fine.learn(self._fine.detail(sighting.patch, self.placement), coarse.likeness / 2)
        return True


class _Template:
    """The running mean at one scale."""

    def __init__(self, scale: _Scale, patch: Patch, placement: Placement) -> None:
        self._scale, self._bin_px = scale, scale.bin_px(placement)
        cells_per_span = placement.span_px / self._bin_px if scale is _FINE else scale.cells_per_span
        self._columns = max(8, round(scale.box.width * cells_per_span))
        self._cells_per_span = self._columns / scale.box.width
        self._middle = 1j * (scale.box.top + scale.box.height / 2)
        self._mean = self.detail(patch, placement)
        rows, columns = self._mean.shape
        self._taper = np.outer(_taper(rows), _taper(columns))
        self._down, self._across = (axis - axis.mean() for axis in np.indices((rows, columns), np.float32))

    def detail(self, patch: Patch, place: Placement) -> Floats:
        """With strong edges tamed, so that a fixed pad or one deep line cannot outvote the rest."""
        in_patch = place.moved(-patch.corner).scaled(1 / self._bin_px)
        grid = warp(patch.binned(self._bin_px), in_patch, self._scale.box, self._columns)
        sharp, soft = (
            cv2.GaussianBlur(grid, (2 * round(2.5 * sigma) + 1,) * 2, sigma)
            for sigma in self._scale.sigmas_cells
        )
        detail = np.asarray(cv2.subtract(sharp, soft), np.float32)
        strength = np.abs(detail)
        strength += 3 * cv2.mean(strength)[0] + 1e-20
        return detail / strength

    def learn(self, detail: Floats, likeness: float) -> None:
        self._mean = self._mean + _RENEWAL * likeness**2 * (detail - self._mean)

    def shift(self, detail: Floats) -> tuple[complex, float]:
        """The best shift as across + i down, and the correlation there."""
        one, other = detail * self._taper, self._mean * self._taper
        product = cv2.mulSpectrums(cv2.dft(one), cv2.dft(other), 0, conjB=True)
        agreement = np.asarray(cv2.idft(product, flags=cv2.DFT_SCALE | cv2.DFT_REAL_OUTPUT), np.float32)
        _, peak, _, (column, row) = cv2.minMaxLoc(agreement)
        energy = cv2.norm(one) * cv2.norm(other)
        shift = complex(_summit(agreement[row], column), _summit(agreement[:, column], row))
        return shift, peak / energy if energy > 0 else 0.0

    def fit(self, patch: Patch, place: Placement, last: Placement) -> _Fit | None:
        """Gauss-Newton steps in shift, turn and scale (Lucas and Kanade 1981). None if they find nothing."""
        terms = self._terms()
        # Not matrix products: BLAS's threads spin for longer than these take.
        normal = np.einsum("ai,bi->ab", terms, terms).astype(np.float64)
        inverse = np.linalg.inv(normal + 1e-9 * np.eye(len(normal)))
        for _ in range(_MOST_STEPS):
            detail = self.detail(patch, place)
            sums = np.einsum("ai,i->a", terms, detail.ravel())
            solution = inverse @ sums
            if (gain := solution[0]) <= 0:
                return None
            shift, growth = (complex(*pair) for pair in -solution[1:].reshape(2, 2) / gain)
            step_cells = self._reach_cells(shift, growth)
            share = _LONGEST_STEP_CELLS / max(step_cells, _LONGEST_STEP_CELLS)
            place = self.adjusted(place, share * shift, share * growth)
            if step_cells < _SETTLED_CELLS:
                break
        energy, explained = cv2.norm(detail) ** 2, float(solution @ sums)
        if step_cells >= _SETTLED_CELLS or explained <= LEAST_LIKENESS**2 * energy:
            return None
        detail -= np.einsum("a,ai->i", solution[1:].astype(np.float32), terms[1:]).reshape(detail.shape)
        shift, growth = self._change(last, place)
        change = gain * np.array([shift.real, shift.imag, growth.real, growth.imag])
        noise = self._scale.cells_per_sample * (energy - explained) / detail.size
        has_moved = change @ normal[1:, 1:] @ change > _SIGNIFICANT * noise
        has_moved &= self._reach_cells(shift, growth) > _STILL_CELLS
        return _Fit(place, detail, (explained / energy) ** 0.5, bool(has_moved))

    def adjusted(self, place: Placement, shift_cells: complex, growth: complex) -> Placement:
        """Shifted on the grid, and multiplied about its middle by 1 + `growth`, which turns and scales."""
        left, right = complex(*place.left_gap), complex(*place.right_gap)
        left, right = (
            gap + (right - left) * ((side - self._middle) * growth + shift_cells / self._cells_per_span)
            for gap, side in ((left, -0.5), (right, 0.5))
        )
        return place.with_gaps(np.array([[left.real, left.imag], [right.real, right.imag]]))

    def _change(self, start: Placement, end: Placement) -> tuple[complex, complex]:
        """The shift and growth that `adjusted` would take."""
        was, now = (complex(*place.left_gap) for place in (start, end))
        old, new = complex(*start.right_gap) - was, complex(*end.right_gap) - now
        return (now - was + (new - old) * (0.5 + self._middle)) / old * self._cells_per_span, new / old - 1

    def _reach_cells(self, shift: complex, growth: complex) -> float:
        return abs(shift) + _TO_CORNER * self._cells_per_span * abs(growth)

    def _terms(self) -> Floats:
        """The mean, and how it changes with a shift across, a shift down, scale and turn."""
        across, down = (cv2.filter2D(self._mean, -1, kernel) for kernel in (_SLOPE, _SLOPE.T))
        zoom, turn = across * self._across + down * self._down, down * self._across - across * self._down
        return np.stack([self._mean, across, down, zoom, turn]).reshape(5, -1)


# Five points, since three would find too little slope in detail this fine.
_SLOPE = np.array([[1, -8, 0, 8, -1]], np.float32) / 12


def _taper(length: int) -> Floats:
    from_edge = np.minimum(np.arange(length), np.arange(length)[::-1]) + 0.5
    return np.asarray(np.sin(np.pi / 2 * np.minimum(from_edge / (0.1 * length), 1)) ** 2, np.float32)


def _summit(circular: Floats, peak: int) -> float:
    """The signed position of the parabola's top through a peak and its neighbours."""
    length = len(circular)
    before, top, after = (float(circular[(peak + step) % length]) for step in (-1, 0, 1))
    bend = 2 * top - before - after
    return (peak + length // 2) % length - length // 2 + ((after - before) / (2 * bend) if bend > 0 else 0)
