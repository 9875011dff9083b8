"""The kernels that compare orientation codes.

The coarse codes find the pose and shift of the whole palm. Then each of the sixteen blocks of the fine
code finds its own best place nearby, which takes up what is left, and the give of the skin.
"""

import numpy as np

from palmlab.core.arrays import Array, Integers
from palmlab.recognition.kernel_cache import kernel, subroutine
from palmlab.recognition.lanes import (
    LANES,
    aligned,
    least,
    load,
    minimum,
    repeat,
    store,
    tally,
    total,
    widen,
)
from palmlab.recognition.matchers.orientation import layout, spreading
from palmlab.recognition.matchers.orientation.spreading import BLOCK_REACH, REACH, ROWS, SHIFT_COUNT, SHIFTS

BITS = 32 * layout.BLOCK_WORDS
POSE_COUNT = len(spreading.POSES)
PLACINGS = 512  # At least the shifts times the poses.
SKIM_WORDS = 14

_POSING_WORDS = 20  # The ROI's corners hardly help to find the pose.
_MOST = 2**32 - 1
_SHIFT_NUMBERS = np.arange(SHIFT_COUNT, dtype=np.uint32)
_BLOCK_MOVES = np.array(
    [
        (across * ROWS + down) * LANES
        for across in range(-BLOCK_REACH, BLOCK_REACH + 1)
        for down in range(-BLOCK_REACH, BLOCK_REACH + 1)
        if abs(across * down) < BLOCK_REACH**2
    ]
)


@subroutine
def _best_shift(spread: Array, sketches: Array, place: int, shifts: int) -> int:
    """The least count of differing bits, times `SHIFT_COUNT`, plus the number of its shift."""
    spacing, best = repeat(np.uint32(SHIFT_COUNT)), repeat(np.uint32(_MOST))
    for group in range(0, shifts, 2 * LANES):  # Two at a time, as AVX2 has registers for no more.
        first = second = repeat(np.uint32(0))
        for word in range(_POSING_WORDS):
            theirs, ours = repeat(sketches[place, word]), word * SHIFT_COUNT + group
            first = tally(first, theirs ^ load(spread, ours))
            second = tally(second, theirs ^ load(spread, ours + LANES))
        best = minimum(best, widen(first) * spacing + load(_SHIFT_NUMBERS, group))
        best = minimum(best, widen(second) * spacing + load(_SHIFT_NUMBERS, group + LANES))
    return int(least(best))


@subroutine
def _differing_bits(spread: Array, gallery: Array, index: int, shift: int) -> int:
    middle = ((REACH + 2 * SHIFTS[shift, 1]) * ROWS + REACH + 2 * SHIFTS[shift, 0]) * LANES
    theirs = index * layout.WORDS + layout.BLOCKS
    best = repeat(np.uint32(_MOST))
    for move in range(len(_BLOCK_MOVES)):
        ours, counts = middle + _BLOCK_MOVES[move], repeat(np.uint32(0))
        for row in range(layout.BLOCK_ROWS):
            counts = tally(counts, load(gallery, theirs + row * LANES) ^ load(spread, ours + 2 * row * LANES))
        best = minimum(best, widen(counts))
    return int(total(best))


def comparison_scratch(chosen: int) -> tuple[Array, ...]:
    """Return the arrays that `compare_into` works in. A kernel that allocates takes longer to compile."""
    return (
        *aligned(np.uint32, (max(spreading.SPREAD_SKETCH_WORDS, spreading.SPREAD_BLOCK_WORDS),)),
        np.empty((chosen, _POSING_WORDS), np.uint32),
        np.empty((POSE_COUNT, layout.WORDS), np.uint32),
        np.empty(8 * layout.WORDS, np.uint8),
        np.zeros(spreading.NEIGHBOURS_SHAPE, np.uint32),
        np.empty(chosen, np.uint32),
    )


@kernel
def compare_into(
    probes: Array,
    gallery: Array,
    chosen: Integers,
    thorough: bool,
    results: Array,
    scratch: tuple[Array, ...],
) -> None:
    """Fill (probe, chosen) with: differing bits * `PLACINGS` + shift * `POSE_COUNT` + pose.

    Unless `thorough`, a turned or scaled probe is tried at the smaller half of the shifts.
    """
    spread, sketches, posed, cells, neighbours, best = scratch
    for place in range(len(chosen)):
        for word in range(_POSING_WORDS):
            sketches[place, word] = gallery[chosen[place], layout.SKETCH + word]
    for probe in range(len(probes)):
        spreading.take_poses(probes[probe], posed, cells)
        for pose in range(POSE_COUNT):
            spreading.spread_sketch(posed[pose], spread)
            shifts = SHIFT_COUNT if thorough or pose == 0 else SHIFT_COUNT // 2
            for place in range(len(chosen)):
                found = _best_shift(spread, sketches, place, shifts) * POSE_COUNT + pose
                if pose == 0 or found < best[place]:
                    best[place] = found
        for pose in range(POSE_COUNT):
            spread_out = False
            for place in range(len(chosen)):
                if best[place] % POSE_COUNT == pose:
                    if not spread_out:
                        spreading.spread_blocks(posed[pose], spread, neighbours)
                        spread_out = True
                    placing = best[place] % (POSE_COUNT * SHIFT_COUNT)
                    bits = _differing_bits(spread, gallery, chosen[place], placing // POSE_COUNT)
                    results[probe, place] = bits * PLACINGS + placing


@kernel
def skim_into(probe: Array, stacks: Array, shifts: int, bits: Array, spread: Array) -> None:
    """Fill (stack, lane) with the fewest bits by which (stack, word, lane) sketches differ from the probe's.

    Only the smallest `shifts` are tried. `spread` is scratch of `SPREAD_SKETCH_WORDS`.
    """
    spreading.spread_sketch(probe, spread)
    for stack in range(len(stacks)):
        best = repeat(np.uint32(_MOST))
        for shift in range(shifts):
            counts = repeat(np.uint32(0))
            for word in range(SKIM_WORDS):
                ours = repeat(spread[np.uint64(word * SHIFT_COUNT + shift)])
                counts = tally(counts, load(stacks, (stack * SKIM_WORDS + word) * LANES) ^ ours)
            best = minimum(best, widen(counts))
        store(bits, stack * LANES, best)
