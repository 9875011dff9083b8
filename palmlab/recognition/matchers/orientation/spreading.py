"""Kernels that lay a probe's code out at every pose and shift, so that comparing is only XOR and popcount."""

import numpy as np

from palmlab.core.arrays import Array, Integers
from palmlab.recognition.kernel_cache import subroutine
from palmlab.recognition.lanes import LANES
from palmlab.recognition.matchers.orientation import layout

POSES = ((0, 1.0), (7, 1.0), (-7, 1.0), (0, 1.1), (0, 1 / 1.1))  # Turn in degrees, and scale.
SHIFT_COUNT = 4 * LANES
BLOCK_REACH = 2  # In fine cells of 2 px.
_PALM_REACH = 4  # In coarse cells of 4 px.
REACH = 2 * _PALM_REACH + BLOCK_REACH
ROWS = 2 * REACH + 2 * layout.BLOCK_ROWS - 1
SPREAD_SKETCH_WORDS = layout.SKETCH_WORDS * SHIFT_COUNT
SPREAD_BLOCK_WORDS = (2 * REACH + 1) * ROWS * LANES
NEIGHBOURS_SHAPE = (2, 3, ROWS * LANES)  # Parity; the word to the left, own, or to the right; row and block.

_OUTSIDE = 8 * layout.WORDS - 1  # A cell of the template's padding, which is blank.


def _nearest_shifts() -> Integers:
    """(down, across) in coarse cells, the smallest first."""
    shifts = np.mgrid[-_PALM_REACH : _PALM_REACH + 1, -_PALM_REACH : _PALM_REACH + 1].reshape(2, -1).T
    return shifts[np.argsort((shifts**2).sum(axis=1), kind="stable")[:SHIFT_COUNT]]


def _sources(start: int, side: int, turn_deg: float, scale: float) -> Integers:
    """For each cell of a probe's code, the cell of the template that the pose brings there."""
    row, parity, place = np.indices((side, 2, side // 2)).reshape(3, -1)
    middle = (side - 1) / 2 * (1 + 1j)
    source = (2 * place + parity + 1j * row - middle) * scale * np.exp(1j * np.radians(turn_deg)) + middle
    y, x = np.round([source.imag, source.real]).astype(int)
    inside = (np.minimum(x, y) >= 0) & (np.maximum(x, y) < side)
    return np.where(inside, 8 * start + y * side + x % 2 * (side // 2) + x // 2, _OUTSIDE)


SHIFTS = _nearest_shifts()
_SCALES = ((layout.COARSE, layout.COARSE_CELLS), (layout.FINE, layout.FINE_CELLS))
_SOURCES = np.array([np.hstack([_sources(*scale, *pose) for scale in _SCALES]) for pose in POSES], np.uint16)


@subroutine
def take_poses(probe: Array, posed: Array, cells: Array) -> None:
    """Fill the probe's part of a template for each pose. `cells` is scratch, with eight for each word."""
    for word in range(layout.WORDS):
        for place in range(8):
            cells[8 * word + place] = probe[word] >> 4 * place & 0b1111
    for pose in range(len(_SOURCES)):
        for word in range(_SOURCES.shape[1] // 8):
            value = 0
            for place in range(8):
                value |= cells[_SOURCES[pose, 8 * word + place]] << 4 * place
            posed[pose, layout.COARSE + word] = value


@subroutine
def spread_sketch(probe: Array, sketches: Array) -> None:
    """Fill `sketches` with the probe's counterpart of a gallery's sketch, as (word, shift)."""
    for shift in range(SHIFT_COUNT):
        down, across = SHIFTS[shift, 0], SHIFTS[shift, 1]
        bits = np.uint64(4 * abs(across >> 1))
        for place in range(len(layout.SKETCH_ROWS)):
            row, cells = 2 * layout.SKETCH_ROWS[place] + down, np.uint64(0)
            if 0 <= row < layout.COARSE_CELLS:
                start = layout.COARSE + 4 * row + 2 * (across & 1)
                cells = np.uint64(probe[start]) | np.uint64(probe[start + 1]) << np.uint64(32)
                cells = cells >> bits if across >= 0 else cells << bits
            sketches[place * SHIFT_COUNT + shift] = cells >> np.uint64(16)
            sketches[(16 + place) * SHIFT_COUNT + shift] = cells >> np.uint64(48) | cells << np.uint64(16)


@subroutine
def spread_blocks(probe: Array, blocks: Array, words: Array) -> None:
    """Fill `blocks` with the probe's counterpart of a gallery's blocks, as (shift across, row, block).

    `words` is scratch of `NEIGHBOURS_SHAPE`, and starts as zeros.
    """
    for block_row in range(4):
        top = 2 * layout.BLOCK_ROWS * block_row - REACH
        for row in range(max(top, 0), min(top + ROWS, layout.FINE_CELLS)):
            first = (row - top) * LANES + 4 * block_row
            for parity in range(2):
                for strip in range(4):
                    word = probe[np.uint64(layout.FINE + 8 * row + 4 * parity + strip)]
                    for side in range(3):
                        if 0 <= strip + 1 - side < 4:
                            words[parity, side, np.uint64(first + strip + 1 - side)] = word
    for across in range(-REACH, REACH + 1):
        side, bits = 1 + (across >> 4), np.uint64(4 * (across >> 1 & 7))
        low, high = words[across & 1, side], words[across & 1, side + 1]
        out = blocks[(across + REACH) * ROWS * LANES :]
        for place in range(ROWS * LANES):
            out[place] = (np.uint64(low[place]) | np.uint64(high[place]) << np.uint64(32)) >> bits
