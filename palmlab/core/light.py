"""How a capture's light differs from the calibration's, read from the panel around the hand."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from palmlab.core.arrays import Array, Floats, Mask
from palmlab.core.references import References

# Midway between the 10 % that must be corrected and the 15 % that must be refused.
MOST_DRIFT = 0.125
_DARK_DOUBT_COUNTS = 0.25  # How far a camera's dark level may wander after calibration. A guess.
_MOST_ERROR = 0.015  # A band whose ground is dimmer takes its correction from its neighbours.
_LEAST_COUNTS = 2.0
_LEAST_GROUND = 0.05  # Of the frame.
_LEAST_BLOCKS = 6
_MOST_LEVEL = 3.0  # What is brighter than this lies on the panel.
_SORTING_BANDS = 5
_SAME_LEVEL = 0.02
_FITS = 5


@dataclass(frozen=True, eq=False)
class Light:
    """Each band's light at the frame's centre, as a share of that in calibration. NaN where it is unknown."""

    levels: Floats
    errors: Floats  # Standard errors of the levels.
    tilt: Floats  # The share by which the light rises from the centre to the right edge, and to the bottom.

    @property
    def changed(self) -> Mask:
        """The bands whose light has surely changed by more than is corrected."""
        return np.abs(self.levels - 1) > MOST_DRIFT + 2 * self.errors

    @property
    def uneven(self) -> bool:
        """Whether one side has gained on the centre by more than is corrected."""
        return bool(np.hypot(*self.tilt) > MOST_DRIFT)

    @property
    def corrections(self) -> Floats:
        """The levels that reflectance allows for: all 1 if the light is unknown, or has changed too far."""
        good = np.flatnonzero(self.errors <= _MOST_ERROR)
        if not len(good) or self.changed.any() or self.uneven:
            return np.ones(len(self.levels))
        return np.asarray(np.interp(np.arange(len(self.levels)), good, self.levels[good]))

    def gains(self, references: References) -> Floats:
        """Return what is allowed for in each (band, row, column) block of the references."""
        corrections = self.corrections
        across = 1 + _plane_terms(references.white.shape[1:])[..., 1:] @ self.tilt * (corrections != 1).any()
        return np.asarray(corrections[:, None, None] * across, np.float32)

    def relit(self, references: References) -> References:
        """Return the references as they would have been under this light."""
        if (self.corrections == 1).all():
            return references
        response = references.white - references.dark
        return replace(references, white=references.dark + response * self.gains(references))


def measure_light(references: References, frames: Iterable[Array]) -> Light | None:
    """Compare the raw frames' ground with the empty panel. One band is enough.

    The ground is the largest part of the frame that is one smooth multiple of the panel, so no hand need be
    found first. Return None if there is no panel reference, or too little of the panel is in view.
    """
    panel, side = references.panel, references.bin_px
    if panel is None or not len(panel):
        return None
    grid = references.white.shape[1:]
    seen = np.array([_block_means(frame, side, grid) for frame in frames]) - references.dark
    shared = np.array([_block_means(image, side // panel.bin_px, grid) for image in panel.images])
    expected = np.tensordot(panel.weights, shared, 1) * (references.white - references.dark)
    ratios = seen / np.maximum(expected, _LEAST_COUNTS)

    counts = np.median(expected, axis=(1, 2))
    lit = np.flatnonzero(counts >= counts.max() / 3)
    sorting = np.unique(lit[np.linspace(0, len(lit) - 1, _SORTING_BANDS).astype(int)]) if len(lit) else lit
    fits = [fit for band in sorting if (fit := _fit_ground(ratios[band], expected[band] >= _LEAST_COUNTS))]
    if not fits:
        return None
    ground = np.mean([inside for inside, _ in fits], axis=0) > 0.7
    if ground.sum() < max(_LEAST_GROUND * ground.size, _LEAST_BLOCKS):
        return None
    tilt = np.median([tilt for _, tilt in fits], axis=0)
    expected *= np.maximum(1 + _plane_terms(grid)[..., 1:] @ tilt, 0.1)
    return Light(*_levels(seen[:, ground], expected[:, ground]), tilt)


def _block_means(image: Array, side: int, grid: tuple[int, ...]) -> Floats:
    whole = image[: grid[0] * side, : grid[1] * side]
    exact = np.uint32 if whole.dtype.kind == "u" else np.float32
    strips = whole.reshape(grid[0], side, -1).sum(axis=1, dtype=exact).astype(np.float32)
    means: Floats = strips.reshape(*grid, side) @ np.full(side, side**-2.0, np.float32)
    return means


def _plane_terms(grid: tuple[int, ...]) -> Floats:
    """1, x and y of each block, with the frame's edges at -1 and 1."""
    y, x = np.meshgrid(*((2 * np.arange(size) + 1) / size - 1 for size in grid), indexing="ij")
    return np.stack([np.ones(grid), x, y], axis=-1)


def _fit_ground(ratios: Floats, usable: Mask) -> tuple[Mask, Floats] | None:
    """Grow a plane from the commonest ratio. Return the blocks that lie on it, and its tilt."""
    usable = usable & (ratios > 0) & (ratios < _MOST_LEVEL)
    logs, terms = np.log(np.where(usable, ratios, np.nan)), _plane_terms(ratios.shape)
    across, down = (steps[np.isfinite(steps)] for steps in (np.diff(logs, axis=1), np.diff(logs, axis=0)))
    if min(len(across), len(down)) < _LEAST_BLOCKS:
        return None
    # Most neighbours are both ground, so their steps give the noise and a first tilt.
    tilt = np.array([np.median(across), np.median(down)]) * ratios.shape[::-1] / 2
    reach = max(_SAME_LEVEL, 3 * float(np.percentile(np.abs(down - np.median(down)), 40)))
    ranked = np.sort((logs - np.log(np.maximum(1 + terms[..., 1:] @ tilt, 0.1)))[usable])
    commonest = ranked[np.argmax(np.searchsorted(ranked, ranked + reach) - np.arange(len(ranked)))]
    plane = np.exp(commonest + reach / 2) * np.array([1, *tilt])
    for _ in range(_FITS):
        inside = usable & (np.abs(ratios - terms @ plane) <= reach * plane[0])
        if inside.sum() < _LEAST_BLOCKS:
            return None
        plane = np.linalg.lstsq(terms[inside], ratios[inside], rcond=None)[0]
    return (inside, plane[1:] / plane[0]) if plane[0] > 0 else None


def _levels(seen: Floats, expected: Floats) -> tuple[Floats, Floats]:
    """Least squares through zero for each band's (block) row, without the blocks that a hand moved onto."""
    start = np.median(seen / np.maximum(expected, 1e-3), axis=1, keepdims=True)
    misses = np.abs(seen - start * expected)
    scatter = 1.4826 * np.median(misses, axis=1, keepdims=True)
    weights = expected * (misses <= 4 * scatter + 0.01 * start * expected)
    power = np.maximum((weights * expected).sum(axis=1), 1e-9)
    errors = np.hypot(scatter[:, 0] / np.sqrt(power), _DARK_DOUBT_COUNTS * weights.sum(axis=1) / power)
    known = np.median(expected, axis=1) >= _LEAST_COUNTS
    return np.where(known, (weights * seen).sum(axis=1) / power, np.nan), np.where(known, errors, np.nan)
