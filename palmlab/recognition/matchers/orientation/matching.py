"""The kernels that compare orientation codes.

The coarse codes find the pose and shift of the whole palm. Then each of the sixteen blocks of the fine
code finds its own best place nearby, which takes up what is left, and the give of the skin.
"""

import numpy as np
from numba import njit

from palmlab.core.arrays import Array, Floats, Integers
from palmlab.recognition.kernel_cache import kernel
from palmlab.recognition.matchers.orientation import layout, spreading
from palmlab.recognition.matchers.orientation.lanes import (
    LANES,
    least,
    load,
    minimum,
    popcount,
    repeat,
    store,
    total,
)
from palmlab.recognition.matchers.orientation.spreading import BLOCK_REACH, REACH, ROWS, SHIFT_COUNT, SHIFTS

SKIM_WORDS = 10
SKIM_DEPTH = 512
_SKIM_SHIFTS = 29  # Those of up to 12 px.

_BITS = 32 * layout.BLOCK_WORDS
_MOST = 2**32 - 1
_POSE_COUNT = len(spreading.POSES)
_SHIFT_NUMBERS = np.arange(SHIFT_COUNT, dtype=np.uint32)
_BLOCK_MOVES = np.array(
    [
        (across * ROWS + down) * LANES
        for across in range(-BLOCK_REACH, BLOCK_REACH + 1)
        for down in range(-BLOCK_REACH, BLOCK_REACH + 1)
        if across**2 + down**2 <= BLOCK_REACH**2
    ]
)


@njit(nogil=True, inline="always")
def _best_shift(spread: Array, sketches: Array, place: int) -> int:
    """The least count of differing bits, times `SHIFT_COUNT`, plus the number of its shift."""
    first = second = third = fourth = repeat(np.uint32(0))
    for word in range(layout.SKETCH_WORDS):
        theirs, ours = repeat(sketches[place, word]), word * SHIFT_COUNT
        first = first + popcount(theirs ^ load(spread, ours))
        second = second + popcount(theirs ^ load(spread, ours + LANES))
        third = third + popcount(theirs ^ load(spread, ours + 2 * LANES))
        fourth = fourth + popcount(theirs ^ load(spread, ours + 3 * LANES))
    spacing, best = repeat(np.uint32(SHIFT_COUNT)), repeat(np.uint32(_MOST))
    for group, counts in enumerate((first, second, third, fourth)):
        best = minimum(best, counts * spacing + load(_SHIFT_NUMBERS, group * LANES))
    return int(least(best))


@njit(nogil=True, inline="always")
def _differing_bits(spread: Array, gallery: Array, index: int, shift: int) -> int:
    middle = ((REACH + 2 * SHIFTS[shift, 1]) * ROWS + REACH + 2 * SHIFTS[shift, 0]) * LANES
    theirs = index * layout.WORDS + layout.BLOCKS
    best = repeat(np.uint32(_MOST))
    for move in range(len(_BLOCK_MOVES)):
        ours, counts = middle + _BLOCK_MOVES[move], repeat(np.uint32(0))
        for row in range(layout.BLOCK_ROWS):
            differences = load(gallery, theirs + row * LANES) ^ load(spread, ours + 2 * row * LANES)
            counts = counts + popcount(differences)
        best = minimum(best, counts)
    return int(total(best))


@kernel
def compare_into(probes: Array, gallery: Array, chosen: Integers, distances: Floats) -> None:
    """Fill (probe, chosen) with the share of bits that differ after alignment."""
    sketches = np.empty((len(chosen), layout.SKETCH_WORDS), np.uint32)
    for place in range(len(chosen)):
        for word in range(layout.SKETCH_WORDS):
            sketches[place, word] = gallery[chosen[place], layout.SKETCH + word]
    posed = np.empty((_POSE_COUNT, layout.WORDS), np.uint32)
    spread = spreading.aligned_zeros(max(spreading.SPREAD_SKETCH_WORDS, spreading.SPREAD_BLOCK_WORDS))
    best = np.empty(len(chosen), np.int64)
    for probe in range(len(probes)):
        spreading.take_poses(probes[probe], posed)
        for pose in range(_POSE_COUNT):
            spreading.spread_sketch(posed[pose], spread)
            for place in range(len(chosen)):
                found = _best_shift(spread, sketches, place) * _POSE_COUNT + pose
                best[place] = min(best[place], found) if pose else found
        for pose in range(_POSE_COUNT):
            spreading.spread_blocks(posed[pose], spread)
            for place in range(len(chosen)):
                if best[place] % _POSE_COUNT == pose:
                    shift = best[place] // _POSE_COUNT % SHIFT_COUNT
                    distances[probe, place] = _differing_bits(spread, gallery, chosen[place], shift) / _BITS


@kernel
def skim_into(probe: Array, stacks: Array, winners: Array) -> None:
    """For each (stack, lane) of (stack, depth, word, lane) sketches, the depth of the one most alike."""
    spread = np.empty(spreading.SPREAD_SKETCH_WORDS, np.uint32)
    spreading.spread_sketch(probe, spread)
    for stack in range(len(stacks)):
        winner = repeat(np.uint32(_MOST))
        for depth in range(SKIM_DEPTH):
            theirs, best = (stack * SKIM_DEPTH + depth) * SKIM_WORDS * LANES, repeat(np.uint32(_MOST))
            for shift in range(_SKIM_SHIFTS):
                counts = repeat(np.uint32(0))
                for word in range(SKIM_WORDS):
                    ours = repeat(spread[word * SHIFT_COUNT + shift])
                    counts = counts + popcount(load(stacks, theirs + word * LANES) ^ ours)
                best = minimum(best, counts)
            winner = minimum(winner, best * repeat(np.uint32(SKIM_DEPTH)) + repeat(np.uint32(depth)))
        store(winners, stack * LANES, winner)
        for lane in range(LANES):
            winners[stack, lane] %= SKIM_DEPTH
