"""The kernels that find how far each block of a palm must still move, with its neighbours' support.

A block alone holds too little skin to find its place. So its scores are passed along its row and then its
column, at a price for each step by which neighbours disagree, as in semi-global matching (Hirschmüller 2008).
"""

from typing import Any

import numpy as np

from palmlab.core.arrays import Floats
from palmlab.recognition.kernel_cache import Whole, subroutine
from palmlab.recognition.lanes import LANES, load, maximum, multiply_add, repeat, store, total

BLOCKS = 8  # A side.
MARGIN = LANES // 2  # Pixels about the moving image. A row of scores is of moves across from -8 to 7.
MOST_REACH = 5

_MOVES = (2 * MOST_REACH + 1) * LANES
_GUARD = 2 * LANES  # Impossible moves at both ends of a line of scores.
SCORES_SHAPE, LINES_SHAPE = (BLOCKS**2, _MOVES), (2, _MOVES + 2 * _GUARD)

_POINTS = 8  # That are compared in each column of a block: all of them, or every second one.
_IMPOSSIBLE = np.float32(-1e9)
_ACROSS = np.abs(np.arange(LANES) - MARGIN)
_FAR = (_ACROSS >= 5).astype(np.float32)  # A move across of this many pixels leaves only chance agreement.
_FAR_MOVES = int(_FAR.sum())
_BARRED = (np.arange(MOST_REACH + 1)[:, None] < _ACROSS) * _IMPOSSIBLE  # (reach, move across)
_FADE = np.float32(0.9)  # What is left of a block's support after each block that it passes.


@subroutine
def _products(fixed: Floats, moving: Floats, side: int, block: int, down: int) -> tuple[Any, ...]:
    """A block's sums of products at every move across, for `down` and the next three moves a step apart.

    Four at once use each row of `moving` four times, and loading a row takes longer than multiplying it.
    """
    width, stride = side // BLOCKS, side + 2 * MARGIN
    top, left, step = block // BLOCKS * width, block % BLOCKS * width, width // _POINTS
    first = second = third = fourth = repeat(np.float32(0))
    for band in range(len(fixed)):
        for x in range(left, left + width):
            y, jump = top + (x & (step - 1)), step * stride
            at = band * moving.shape[1] + (y + MARGIN + down) * stride + x
            one, two, three = load(moving, at), load(moving, at + jump), load(moving, at + 2 * jump)
            for point in range(_POINTS):
                theirs = repeat(fixed[np.uint64(band), np.uint64((y + point * step) * side + x)])
                four = load(moving, at + (point + 3) * jump)
                first, second = multiply_add(theirs, one, first), multiply_add(theirs, two, second)
                third, fourth = multiply_add(theirs, three, third), multiply_add(theirs, four, fourth)
                one, two, three = two, three, four
    return first, second, third, fourth


@subroutine
def _correlate(fixed: Floats, moving: Floats, side: int, reach: int, scores: Floats) -> float:
    """Fill (block, down * across) with the products' mean over a block's points, summed over the bands.

    Return the mean square of the scores at places that are wrong.
    """
    step, downs = side // BLOCKS // _POINTS, 2 * reach + 1
    squares, weight = repeat(np.float32(0)), repeat(np.float32(1 / (step * _POINTS**2)))
    for block in range(BLOCKS * BLOCKS):
        for first in range(downs):
            if first % (4 * step) < step:
                sums = _products(fixed, moving, side, block, first - reach)
                for down in range(first, min(first + 4 * step, downs), step):
                    mean = sums[(down - first) // step] * weight
                    squares = multiply_add(mean, mean, squares)
                    store(scores, block * _MOVES + down * LANES, mean + load(_BARRED, reach * LANES))
    return float(total(squares * load(_FAR, 0)) / (BLOCKS * BLOCKS * downs * _FAR_MOVES))


@subroutine
def _spread(lines: Floats, source: Whole, target: Whole, moves: int, step: Whole, price: np.float32) -> None:
    """Give each move the best score within two steps of it, less the price of the steps squared."""
    for move in range(0, moves, LANES):
        at = source + move
        near = maximum(load(lines, at - step), load(lines, at + step)) - repeat(price)
        far = maximum(load(lines, at - 2 * step), load(lines, at + 2 * step)) - repeat(np.float32(4) * price)
        store(lines, target + move, maximum(load(lines, at), maximum(near, far)))


@subroutine
def _support(scores: Floats, out: Floats, moves: int, along: Whole, price: np.float32, lines: Floats) -> None:
    """Fill `out` with each block's scores and those passed to it from blocks `along` apart."""
    carried, spare = np.int64(_GUARD), lines.shape[1] + _GUARD
    for visit in range(2 * BLOCKS * BLOCKS):
        line, back, place = visit // (2 * BLOCKS), visit // BLOCKS % 2, visit % BLOCKS
        block = line * (BLOCKS // along) + (BLOCKS - 1 - place if back else place) * along
        fade, kept = repeat(_FADE if place else np.float32(0)), out if back else scores
        for move in range(0, moves, LANES):
            passed, at = fade * load(lines, carried + move), block * _MOVES + move
            store(out, at, load(kept, at) + passed)
            store(lines, carried + move, load(scores, at) + passed)
        _spread(lines, carried, spare, moves, np.int64(1), price)
        _spread(lines, spare, carried, moves, np.int64(LANES), price)


@subroutine
def _summit(before: float, here: float, after: float) -> float:
    """Where the parabola through three scores peaks."""
    if before + after < _IMPOSSIBLE / 2:
        return 0.0
    return (after - before) / (4 * here - 2 * (before + after) + 1e-9)


@subroutine
def find_moves(
    fixed: Floats,
    moving: Floats,
    side: int,
    reach: int,
    price: np.float32,
    moves: Floats,
    scratch: tuple[Floats, Floats, Floats],
) -> float:
    """Fill (xy, block) `moves` with where each block of `fixed` lies in `moving`, less its own place.

    The images are (band, pixel), 64 or 128 pixels a side, and `moving` has a `MARGIN`. `scratch` is two
    arrays of `SCORES_SHAPE` and one of `LINES_SHAPE`. Return the mean square of a block's chance scores.
    """
    (scores, supported, lines), count = scratch, (2 * reach + 1) * LANES
    chance = _correlate(fixed, moving, side, reach, scores)
    for at in range(0, lines.size, LANES):
        store(lines, at, repeat(_IMPOSSIBLE))
    _support(scores, supported, count, np.int64(1), price, lines)
    _support(supported, scores, count, np.int64(BLOCKS), price, lines)
    for block in range(BLOCKS * BLOCKS):
        tops = repeat(_IMPOSSIBLE)
        for move in range(0, count, LANES):
            tops = maximum(tops, load(scores, block * _MOVES + move))
        store(lines, 0, tops)
        lane, best = MARGIN, reach * LANES + MARGIN
        for other in range(LANES):
            lane = other if lines[0, other] > lines[0, lane] else lane
        for move in range(lane, count, LANES):
            best = move if scores[block, move] > scores[block, best] else best
        most, down = scores[block, best], float(best // LANES - reach)
        across = best % LANES - MARGIN + _summit(scores[block, best - 1], most, scores[block, best + 1])
        if abs(down) < reach:
            down += _summit(scores[block, best - LANES], most, scores[block, best + LANES])
        moves[0, block], moves[1, block] = across, down
    return chance
