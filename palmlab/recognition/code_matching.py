"""The kernels that compare orientation codes.

The coarse codes find the shift of the whole palm. Then each of the sixteen blocks of the fine code finds
its own best place near that shift, which takes up turning, a change of scale and the give of the skin.
A probe is laid out once at every shift, so that a comparison is only XOR and popcount.
"""

import numpy as np
from numba import njit

from palmlab.core.arrays import Array, Floats, Integers
from palmlab.recognition import code_layout as layout
from palmlab.recognition.lanes import LANES, least, load, minimum, popcount, repeat, total

_SHIFT_COUNT = 64
_PALM_REACH = 5  # In coarse cells of 4 px.
_BLOCK_REACH = 3  # In fine cells of 2 px.
_REACH = 2 * _PALM_REACH + _BLOCK_REACH
_ROWS = 2 * _REACH + 2 * layout.BLOCK_ROWS - 1
_COLUMNS = 2 * _REACH + 1
_BITS = 32 * layout.BLOCK_WORDS


def _nearest_shifts() -> Integers:
    """(down, across) in coarse cells, the smallest first."""
    shifts = np.mgrid[-_PALM_REACH : _PALM_REACH + 1, -_PALM_REACH : _PALM_REACH + 1].reshape(2, -1).T
    return shifts[np.argsort((shifts**2).sum(axis=1), kind="stable")[:_SHIFT_COUNT]]


_SHIFTS = _nearest_shifts()
_SHIFT_NUMBERS = np.arange(_SHIFT_COUNT, dtype=np.uint32)


@njit(nogil=True)
def _aligned(words: int) -> Array:
    """Zeros that start on a cache line; a load that straddles two takes twice as long."""
    spare = np.zeros(words + LANES, np.uint32)
    return spare[-np.int64(spare.ctypes.data) % 64 // 4 :]


@njit(nogil=True)
def _cells_from(probe: Array, row_start: int, words: int, cell: int) -> int:
    """Eight cells of a row of `words` words, from `cell` on. Those outside the row are blank."""
    word = cell >> 3
    low = np.uint64(probe[row_start + word] if 0 <= word < words else 0)
    high = np.uint64(probe[row_start + word + 1] if -1 <= word < words - 1 else 0)
    return int(np.int64((low | high << np.uint64(32)) >> np.uint64(4 * (cell & 7))) & 0xFFFFFFFF)


@njit(nogil=True)
def _spread_sketch(probe: Array, sketches: Array) -> None:
    """The probe's counterpart of a gallery sketch, as (word, shift)."""
    for shift in range(_SHIFT_COUNT):
        down, across = _SHIFTS[shift, 0], _SHIFTS[shift, 1]
        for place, sketch_row in enumerate(layout.SKETCH_ROWS):
            row = 2 * sketch_row + down
            start = layout.COARSE + 4 * row + 2 * (across & 1)
            words = 2 if 0 <= row < layout.COARSE_CELLS else -1
            left = _cells_from(probe, start, words, across >> 1)
            right = _cells_from(probe, start, words, (across >> 1) + 8)
            sketches[place * _SHIFT_COUNT + shift] = left >> 16 | right << 16
            sketches[(16 + place) * _SHIFT_COUNT + shift] = right >> 16 | left << 16


@njit(nogil=True)
def _spread_blocks(probe: Array, blocks: Array) -> None:
    """The probe's counterpart of a gallery's blocks, as (shift across, row, block)."""
    for column in range(_COLUMNS):
        across = column - _REACH
        for row in range(layout.FINE_CELLS):
            start = layout.FINE + 8 * row + 4 * (across & 1)
            for strip in range(4):
                word = _cells_from(probe, start, np.int64(4), (across >> 1) + 8 * strip)
                for block_row in range(4):
                    place = row + _REACH - 2 * layout.BLOCK_ROWS * block_row
                    if 0 <= place < _ROWS:
                        blocks[np.uint64((column * _ROWS + place) * LANES + 4 * block_row + strip)] = word


@njit(nogil=True)
def _best_shift(sketches: Array, gallery: Array, index: int) -> int:
    first = second = third = fourth = repeat(np.uint32(0))
    for word in range(layout.SKETCH_WORDS):
        theirs, ours = repeat(gallery[index, layout.SKETCH + word]), word * _SHIFT_COUNT
        first = first + popcount(theirs ^ load(sketches, ours))
        second = second + popcount(theirs ^ load(sketches, ours + LANES))
        third = third + popcount(theirs ^ load(sketches, ours + 2 * LANES))
        fourth = fourth + popcount(theirs ^ load(sketches, ours + 3 * LANES))
    # With its number in the low bits, the least count names its shift.
    spacing, best = repeat(np.uint32(_SHIFT_COUNT)), repeat(np.uint32(0xFFFFFFFF))
    for group, counts in enumerate((first, second, third, fourth)):
        best = minimum(best, counts * spacing + load(_SHIFT_NUMBERS, group * LANES))
    return int(least(best) % _SHIFT_COUNT)


@njit(nogil=True)
def _differing_bits(blocks: Array, gallery: Array, index: int, shift: int) -> int:
    top = _REACH + 2 * _SHIFTS[shift, 0] - _BLOCK_REACH
    left = _REACH + 2 * _SHIFTS[shift, 1] - _BLOCK_REACH
    theirs = index * layout.WORDS + layout.BLOCKS
    best = repeat(np.uint32(_BITS))
    for across in range(2 * _BLOCK_REACH + 1):
        for down in range(2 * _BLOCK_REACH + 1):
            ours = ((left + across) * _ROWS + top + down) * LANES
            counts = repeat(np.uint32(0))
            for row in range(layout.BLOCK_ROWS):
                differences = load(gallery, theirs + row * LANES) ^ load(blocks, ours + 2 * row * LANES)
                counts = counts + popcount(differences)
            best = minimum(best, counts)
    return int(total(best))


@njit(cache=True, nogil=True)
def compare_into(probes: Array, gallery: Array, chosen: Integers, distances: Floats) -> None:
    """Fill (probe, chosen) with the share of bits that differ after alignment."""
    sketches = _aligned(layout.SKETCH_WORDS * _SHIFT_COUNT)
    blocks = _aligned(_COLUMNS * _ROWS * LANES)
    shifts = np.empty(len(chosen), np.int64)
    for probe in range(len(probes)):
        _spread_sketch(probes[probe], sketches)
        _spread_blocks(probes[probe], blocks)
        for place, index in enumerate(chosen):
            shifts[place] = _best_shift(sketches, gallery, index)
        for place, index in enumerate(chosen):
            distances[probe, place] = _differing_bits(blocks, gallery, index, shifts[place]) / _BITS
